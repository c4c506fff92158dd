"""What discord.py's REST client lacks: a deadline for each try, and recovery from a cancelled wait."""

from __future__ import annotations

import asyncio
from typing import Any

import aiohttp
from discord.http import HTTPClient

CONNECT_SECONDS, ANSWER_SECONDS, UPLOAD_SECONDS = 10, 30, 180


def seconds_for(files: object) -> float:
    return UPLOAD_SECONDS if files else ANSWER_SECONDS


def guard(http: HTTPClient) -> None:
    unguarded = http.request

    async def request(*arguments: Any, **options: Any) -> Any:
        timeout = aiohttp.ClientTimeout(total=seconds_for(options.get("files")), sock_connect=CONNECT_SECONDS)
        try:
            return await unguarded(*arguments, timeout=timeout, **options)
        except asyncio.CancelledError:
            # If this was the request that waited out a global 429, all others would wait for ever.
            if http._global_over:
                http._global_over.set()
            raise

    setattr(http, "request", request)  # noqa: B010 (the SDK makes the object, so it cannot be subclassed)
