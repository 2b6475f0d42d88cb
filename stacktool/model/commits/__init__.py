"""Commits, their messages and their trailers."""
