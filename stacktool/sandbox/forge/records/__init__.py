"""The plain records that make up the state. Times are seconds since the epoch."""
