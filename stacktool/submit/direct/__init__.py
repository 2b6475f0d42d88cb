"""The direct layout, in which each PR targets the head branch of the one below."""
