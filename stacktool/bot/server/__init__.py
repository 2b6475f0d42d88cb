"""The two ways to run the bot: as a webhook server, or on one event inside GitHub Actions."""
