"""The command line: the only code that prints, prompts or reads the environment."""
