"""What a failed HTTP request means, for all adapters that speak through aiohttp."""

from __future__ import annotations

import aiohttp

from townhall.runtime.adapter import PlatformError, RetryLater, Unconfirmed

NETWORK_ERRORS = (aiohttp.ClientError, OSError)


def from_network(error: BaseException) -> PlatformError:
    """Only a failure to connect proves that a request never left. The error's text may hold a token: drop it."""
    never_left = isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
    return RetryLater("no connection") if never_left else Unconfirmed(f"no answer ({type(error).__name__})")
