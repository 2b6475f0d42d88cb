"""Reporting results: to the caller, as statuses and a PR comment, and to Phabricator."""
