"""The one front door to Phabricator and Phorge."""
