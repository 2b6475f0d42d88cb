"""The one engine that rebuilds commits, pauses at a conflict, and moves a branch."""
