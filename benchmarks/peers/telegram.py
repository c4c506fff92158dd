"""The fake Telegram, made to take the parts of the Bot API that only the peers use."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

from aiohttp import web

from tests.loopback.platform import Json
from tests.loopback.telegram import FakeTelegram

_CARRIED_OUT = ("getMe", "sendMessage", "editMessageText")


class LenientTelegram(FakeTelegram):
    """It reads forms, shows markup as it was sent, and agrees to all else. So a draft is no reply."""

    async def _parameters(self, request: web.Request) -> Json:
        if request.content_type != "application/x-www-form-urlencoded":
            return await super()._parameters(request)
        given = dict(await request.post())
        for key in given.keys() - {"text"}:
            with suppress(ValueError):
                given[key] = json.loads(given[key])
        return given

    def _dispatch(self, method: str, given: Json) -> Any:
        if given.pop("parse_mode", None) == "MarkdownV2":
            given["text"] = given["text"].replace("\\", "")
        if method in _CARRIED_OUT:
            return super()._dispatch(method, given)
        return [] if method == "getMyCommands" else True
