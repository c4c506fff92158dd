"""Slack, on its SDK."""
