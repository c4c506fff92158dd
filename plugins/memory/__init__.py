"""Facts that the agent remembers, a space's documents, and search of the chat."""

from townhall.plugins.memory import commands, knowledge, prompt, tools
from townhall.plugins.memory.base import plugin

__all__ = ["commands", "knowledge", "plugin", "prompt", "tools"]
