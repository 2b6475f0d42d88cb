"""Pull requests: their facts, branches, bodies and rules."""
