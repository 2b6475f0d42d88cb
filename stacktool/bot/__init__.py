"""The bot: commands in comments, and the work that events set off by themselves."""
