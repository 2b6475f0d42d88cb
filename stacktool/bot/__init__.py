"""The bot: commands in comments, and the chores that nobody should have to ask for."""
