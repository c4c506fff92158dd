"""Calls to Slack's Web API, with the SDK's errors turned into ours."""

from __future__ import annotations

import time
from functools import cached_property
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from townhall.adapters.errors import NETWORK_ERRORS, from_network
from townhall.runtime.adapter import PlatformError, Refused, RetryLater, Unconfirmed

Json = dict[str, Any]

CACHE_SECONDS = 300
_UNSURE = {"internal_error", "fatal_error", "request_timeout", "service_unavailable"}


class Api:
    def __init__(self, token: str, url: str) -> None:
        self._token, self._url = token, url
        self._cache: dict[tuple[str, str], Json] = {}
        self._cached_since = time.monotonic()

    @cached_property
    def session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=30, sock_connect=10))

    @cached_property
    def client(self) -> AsyncWebClient:
        # By default the SDK resends after a connection error, which can double a post.
        return AsyncWebClient(self._token, f"{self._url}/", session=self.session, retry_handlers=[])

    async def call(self, method: str, **arguments: Any) -> Any:
        """`method` is the SDK's name, such as `chat_postMessage`."""
        try:
            return await getattr(self.client, method)(**arguments)
        except SlackApiError as error:
            raise _ours(error.response) from None
        except NETWORK_ERRORS as error:
            raise from_network(error) from None

    async def user(self, user_id: str, *, fresh: bool = False) -> Json:
        return await self._info("users_info", "user", user_id, fresh)

    async def channel(self, channel_id: str) -> Json:
        return await self._info("conversations_info", "channel", channel_id, fresh=False)

    async def _info(self, method: str, kind: str, key: str, fresh: bool) -> Json:
        if time.monotonic() > self._cached_since + CACHE_SECONDS:
            self._cache, self._cached_since = {}, time.monotonic()
        if fresh or (kind, key) not in self._cache:
            found: Json = (await self.call(method, **{kind: key}))[kind]
            self._cache[kind, key] = found
        return self._cache[kind, key]


def _ours(response: Any) -> PlatformError:
    if not isinstance(getattr(response, "data", None), dict):
        return Unconfirmed("Slack's answer was not JSON")
    error = str(response.get("error"))
    if response.status_code == 429:
        return RetryLater(error, float(response.headers.get("Retry-After", 1)))
    return Unconfirmed(error) if response.status_code >= 500 or error in _UNSURE else Refused(error)
