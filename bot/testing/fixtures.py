"""The pytest plugin. It imports the bot only when a test asks for it."""

from __future__ import annotations

from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from townhall.bot.testing.chat import Chat


@pytest.fixture
async def chat(tmp_path: Path) -> AsyncIterator[Chat]:
    """A bot to `await chat.start(plugin)`. It needs pytest-asyncio in auto mode."""
    from townhall.bot.testing.chat import Chat

    chat = Chat(tmp_path / "data")
    yield chat
    await chat.stop()
