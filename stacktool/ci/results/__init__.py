"""The results, leases and suspensions stored on GitHub, and what they mean for a job."""
