"""Setting a bot up, and finding out what is wrong with it."""
