"""One clone and its GitHub repository: looking at both, and carrying out plans."""
