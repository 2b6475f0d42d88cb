"""Stacked code review on GitHub. The command line is the interface; all modules are private."""

__version__ = "0.1.0"
