"""Phabricator's API."""
