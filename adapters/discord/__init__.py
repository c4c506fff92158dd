"""Discord, on its SDK."""
