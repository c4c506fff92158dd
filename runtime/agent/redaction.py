"""Keeps secrets and the host's folders out of what members and subscribers see."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from townhall.runtime.runtime import Runtime


def redacted(runtime: Runtime, text: str) -> str:
    text = runtime.secrets.redact(text)
    for folder, pattern, label in _folders(runtime.config.data_dir):
        if folder in text:
            text = pattern.sub(label, text)
    return text


@cache
def _folders(data_dir: Path) -> list[tuple[str, re.Pattern[str], str]]:
    """One such as /data or /root says nothing about the host, and turns up in ordinary answers."""
    return [
        (str(folder), re.compile(rf"(?<![\w.]){re.escape(str(folder))}(?![\w-])"), label)
        for folder, label in ((data_dir.absolute(), "[data]"), (Path("~").expanduser(), "~"))
        if len(folder.parts) > 2
    ]
