"""Telegram, on its SDK."""
