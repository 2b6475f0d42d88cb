"""Has it landed? `find` answers for commits and for pull requests, with a `LandState`."""
