"""Calls to the Bot API, with the SDK's errors turned into ours."""

from __future__ import annotations

from datetime import timedelta
from typing import Any

import telegram
from telegram import error as errors

from townhall.adapters.errors import NETWORK_ERRORS, from_network
from townhall.adapters.telegram.chats import Chats
from townhall.adapters.telegram.transport import AiohttpRequest
from townhall.runtime.adapter import PlatformError, Refused, RetryLater, Unconfirmed


class BadToken(Refused):
    pass


class Conflict(RetryLater):
    """Another process is polling with this token, or a webhook is set."""


class Api:
    def __init__(self, token: str, url: str, chats: Chats) -> None:
        self.transport, self._chats = AiohttpRequest(), chats
        self.bot = telegram.Bot(
            token, f"{url}/bot", f"{url}/file/bot", request=self.transport, get_updates_request=self.transport
        )

    async def call(self, method: str, *, read_timeout: float | None = None, **parameters: Any) -> Any:
        """The result as plain JSON. Building the SDK's objects would cost more than all else that a message needs."""
        given = {name: value for name, value in parameters.items() if value is not None}
        try:
            return await self.bot._post(method, given, read_timeout=read_timeout)
        except errors.ChatMigrated as moved:
            await self._chats.move(given["chat_id"], moved.new_chat_id)
            raise RetryLater("the group became a supergroup", 0.01) from None
        except errors.TelegramError as error:
            raise _ours(error) from None


def _ours(error: errors.TelegramError) -> PlatformError:
    match error:
        case errors.RetryAfter():
            wait = error._retry_after  # the public property warns of a coming change of type
            return RetryLater("rate limit", wait / timedelta(seconds=1))
        case errors.InvalidToken():
            return BadToken("Telegram does not accept the bot's token")
        case errors.Conflict():
            return Conflict(error.message)
        case errors.BadRequest() | errors.Forbidden():
            return Refused(error.message)
        case _ if isinstance(error.__cause__, NETWORK_ERRORS):
            return from_network(error.__cause__)
        case _ if "gateway" in error.message.casefold():
            return Unconfirmed(error.message)
        case _:
            return RetryLater(error.message)
