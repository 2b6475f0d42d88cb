"""The commands that only report: status, list, show and revisions."""
