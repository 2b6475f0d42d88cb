"""Differential revision ids in messages, bodies and comments."""
