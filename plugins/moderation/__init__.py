"""Checks the bot's replies, enforces blocked words, and keeps cases."""

from townhall.plugins.moderation import cases, replies, rules
from townhall.plugins.moderation.base import plugin

__all__ = ["cases", "plugin", "replies", "rules"]
