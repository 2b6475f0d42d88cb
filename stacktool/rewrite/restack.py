"""The old home of `restack`."""

from stacktool.rewrite.engine import restack

__all__ = ["restack"]
