"""GitHub Actions without runners: workflows are read, and runs recorded, but nothing executes."""
