"""Writes as steps: a dry run prints them, and a real run applies them."""
