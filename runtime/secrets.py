"""Tokens and keys, and keeping them out of logs and chats."""

from __future__ import annotations

import re
from collections.abc import Mapping

from townhall.runtime.text import escape

_SECRET_NAME = re.compile(r"(TOKEN|KEYS?|SECRET|PASSWORD|DATABASE_URL)(_\d+)?$")
_SHORTEST = 8  # masking a shorter value would garble ordinary words


class Secrets:
    """The environment and `.env`. Values whose names sound secret are masked by `redact`."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = {name: value.strip() for name, value in values.items()}
        self._hidden: list[str] = []
        for name, value in self._values.items():
            if _SECRET_NAME.search(name):
                for piece in value.split(","):
                    self.hide(piece.strip())

    def get(self, name: str) -> str:
        return self._values.get(name, "")

    def hide(self, value: str) -> None:
        if len(value) >= _SHORTEST:
            # A URL may spell a colon as %3A, and Markdown may put backslashes in.
            spellings = {value, value.replace(":", "%3A"), escape(value), *self._hidden}
            self._hidden = sorted(spellings, key=len, reverse=True)

    def redact(self, text: str) -> str:
        for value in self._hidden:
            if value in text:
                text = text.replace(value, "[secret]")
        return text
