"""The build hook: which lanes a change needs, running each once, and reporting."""
