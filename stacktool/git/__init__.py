"""The typed front door to git."""
