"""`doctor`: checks that a repository is ready for stacktool."""
