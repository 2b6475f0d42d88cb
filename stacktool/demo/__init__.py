"""A tour of the real commands against the sandbox."""
