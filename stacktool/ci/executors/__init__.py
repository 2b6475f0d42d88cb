"""Running one job on this machine, on Slurm or on GitHub Actions, and reading its outcome."""
