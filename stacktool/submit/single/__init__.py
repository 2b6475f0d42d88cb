"""`submit --single`: one ordinary PR for the whole branch."""
