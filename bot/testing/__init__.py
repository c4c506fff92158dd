"""The test kit: a real bot, with an in-memory chat and a scripted model. pytest finds its fixtures by itself."""

from typing import TYPE_CHECKING

__all__ = ["Chat"]

if TYPE_CHECKING:
    from townhall.bot.testing.chat import Chat
else:
    # pytest imports this package at each start, for any project in the environment, so the bot is left until asked for.
    def __getattr__(name):
        if name != "Chat":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from townhall.bot.testing.chat import Chat

        return Chat
