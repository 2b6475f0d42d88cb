"""Guards for Jinja templates. Templates are parsed, never rendered."""
