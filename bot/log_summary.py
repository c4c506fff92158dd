"""Summarize a chat log from a file, as the summarize plugin does a channel."""

from __future__ import annotations

import logging
from contextlib import nullcontext, suppress
from datetime import datetime, tzinfo
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel, ConfigDict, Field

from townhall.adapters.markdown import plain_text, printable
from townhall.bot.jsonl import read_rows
from townhall.bot.log_times import read_times
from townhall.plugins.summarize.base import has_a_writer, plugin
from townhall.plugins.summarize.summary import summary_of
from townhall.runtime.chat import NOWHERE, Member, Message
from townhall.runtime.config import Config
from townhall.runtime.errors import DataFolderBusy, SetupError, UserError
from townhall.runtime.plugin.context import Origin
from townhall.runtime.runtime import Runtime
from townhall.runtime.secrets import Secrets

log = logging.getLogger(__name__)

MOST_MESSAGES = 200_000


class _Row(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    time: datetime | str = Field(union_mode="left_to_right")
    author: str
    text: str | None


async def summarize_log(
    path: Path, topic: str, config: Config, secrets: Secrets, *, day_first: bool | None = None
) -> str:
    """Plain text. The bot's data folder gives the budget and keeps the chunks, unless the bot is running."""
    messages = _read(path, config.chat.zone, day_first)
    config = config.model_copy(update={"plugins": {plugin.name: config.plugins.get(plugin.name, {})}})
    with suppress(DataFolderBusy):
        return await _summarize(messages, topic, Runtime(config, secrets, [], [plugin]))
    log.warning("The bot is using its data folder, so this summary's cost is not added to its spending")
    with TemporaryDirectory() as folder:
        scratch = config.model_copy(update={"data_dir": Path(folder)})
        return await _summarize(messages, topic, Runtime(scratch, secrets, [], [plugin]))


async def _summarize(messages: list[Message], topic: str, runtime: Runtime) -> str:
    ctx = runtime.plugins.context(plugin.name, Origin(NOWHERE))
    runtime.speak_for(NOWHERE)
    try:
        async with runtime.running() if has_a_writer(ctx) else nullcontext():
            markdown = await summary_of(ctx, messages, topic, logged=False)
    except UserError as error:
        raise SetupError(_plain(error.text)) from None
    return _plain(markdown)


def _read(path: Path, zone: tzinfo, day_first: bool | None) -> list[Message]:
    """In order of time."""
    rows = list(islice(read_rows(path, _Row), MOST_MESSAGES + 1))
    if len(rows) > MOST_MESSAGES:
        raise SetupError(f"{path} has more than {MOST_MESSAGES:,} messages. Split it, and summarize each part.")
    try:
        times = read_times([row.time for row in rows], zone, day_first)
    except ValueError as error:
        raise SetupError(f"{path}: {error}") from None
    messages = (
        Message(NOWHERE, str(number), Member("log", row.author), row.text or "", time)
        for number, (row, time) in enumerate(zip(rows, times, strict=True))
    )
    if not (said := [message for message in messages if message.text.strip()]):
        raise SetupError(f"{path} has no messages.")
    return sorted(said, key=lambda message: message.time)


def _plain(markdown: str) -> str:
    return printable(plain_text(markdown))
