"""The `slurm` executor: jobs that run on a Slurm cluster."""
