"""`pull`: fold in what others pushed or submitted to the PRs of the stack."""
