"""Turn the commits of a stack into pull requests."""
