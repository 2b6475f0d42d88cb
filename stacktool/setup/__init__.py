"""Getting a repository ready: `init` writes its files, and `doctor` checks them."""
