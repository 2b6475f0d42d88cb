"""The team's settings and the personal ones."""
