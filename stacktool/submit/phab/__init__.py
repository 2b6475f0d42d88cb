"""Keeping revisions in Phabricator in step with commits and pull requests."""
