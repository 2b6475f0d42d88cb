"""What to test: the commits, the lanes that they need, and the key of each job."""
