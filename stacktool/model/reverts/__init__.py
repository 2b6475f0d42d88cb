"""Reverts and relands: what messages and diffs say about them."""
