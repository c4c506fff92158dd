"""The labelled rows, and the part of them that is never trained or tuned on."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

from townhall.plugins.moderation.detect.similarity import fingerprint

FILES = ("abuse", "spam", "ordinary")
ORDINARY = "ubuntu-irc"
WRITTEN = "written"


@dataclass(frozen=True)
class Row:
    text: str
    label: str
    source: str

    @property
    def is_held_out(self) -> bool:
        """A quarter. Near-copies share a fingerprint, and so fall on the same side."""
        return self.source != WRITTEN and int(fingerprint(self.text), 16) % 4 == 0


def read(folder: Path, name: str) -> list[Row]:
    with (folder / f"{name}.jsonl").open(encoding="utf-8") as lines:
        return [Row(row["text"], row["label"], row["source"]) for row in map(json.loads, lines)]


def written() -> list[Row]:
    """Model-written examples of today's chat, which the public sources predate. No figure is measured on them."""
    lines = Path(__file__).with_name("written.txt").read_text(encoding="utf-8").splitlines()
    return [Row(text, label, WRITTEN) for label, _, text in (line.partition(" ") for line in lines)]
