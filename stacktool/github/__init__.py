"""The typed front door to GitHub."""
