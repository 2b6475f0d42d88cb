"""GitHub's REST API, one module of routes for each topic."""
