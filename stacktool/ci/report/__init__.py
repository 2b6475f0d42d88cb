"""Reporting results: to the caller, as statuses and a PR comment, and to Phabricator."""

from stacktool.ci.report.summary import CiReport as CiReport  # old name
