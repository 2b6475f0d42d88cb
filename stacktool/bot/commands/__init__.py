"""One module for each command that a comment can give."""
