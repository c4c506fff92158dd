"""The HTTP server. A module here adds to it by having a `routes(runtime)` that returns aiohttp's `RouteDef`s."""

from __future__ import annotations

from contextlib import AbstractAsyncContextManager, nullcontext

from townhall.runtime.runtime import Runtime


def serving(runtime: Runtime) -> AbstractAsyncContextManager[str | None]:
    """Serve on `http.listen` and give the server's URL. With none set, nothing is even imported."""
    if not runtime.config.http.listen:
        return nullcontext()
    from townhall.bot.http.server import listening

    return listening(runtime, runtime.config.http.listen)
