"""Guards for the C preprocessor."""
