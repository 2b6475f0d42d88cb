"""The `local` executor: jobs that run on this machine."""
