"""What GitHub knows and the rules it applies, free of HTTP."""
