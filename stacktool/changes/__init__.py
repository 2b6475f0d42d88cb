"""The model of a change: loading it, its identity, its versions, and whether it has landed."""
