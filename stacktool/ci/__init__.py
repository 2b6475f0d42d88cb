"""Testing changes on accelerators: which jobs they need, running each once, and reporting.

The modules here are the commands. Beneath them, imports point down this list: report, jobs,
executors, results, select.
"""
