"""Running one job, on this machine or on Slurm, and judging how it ended."""
