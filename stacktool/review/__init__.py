"""The reviewer's commands, and `list`."""
