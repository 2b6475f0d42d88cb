"""Editing the local stack: rebase, amend, absorb, pull and undo."""
