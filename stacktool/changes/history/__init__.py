"""What became of each change, derived from the trunk's history."""
