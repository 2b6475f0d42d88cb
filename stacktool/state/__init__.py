"""What stacktool stores: the journal, the lock, the paused operation, and records on refs."""
