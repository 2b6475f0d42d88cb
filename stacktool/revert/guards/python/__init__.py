"""Guards for Python."""
