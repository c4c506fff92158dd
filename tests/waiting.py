"""Waiting for what gives no signal."""

import asyncio

PATIENCE = 30


async def until(condition, what="a condition", seconds=PATIENCE):
    """The first true value of `condition()`."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + seconds
    while not (found := condition()):
        assert loop.time() < deadline, f"waited {seconds:g} s for {what}"
        await asyncio.sleep(0.003)
    return found
