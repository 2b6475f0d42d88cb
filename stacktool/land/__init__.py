"""Landing: `next_action` decides from a `LandingState`, and the driver carries that out."""
