"""Programs that must not outlive the call that started them."""

from __future__ import annotations

from asyncio.subprocess import Process
from contextlib import suppress


async def output_of(child: Process, given: bytes | None = None) -> tuple[bytes, bytes]:
    """`communicate`, but cancelling it kills the child."""
    try:
        return await child.communicate(given)
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()
