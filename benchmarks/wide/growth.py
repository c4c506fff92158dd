"""Time the features through each interface when all is small, and again with one thing large."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from benchmarks.faults import staged
from benchmarks.table import figure, print_table
from benchmarks.wide.interfaces import (
    COMMANDS,
    IN_A_GROUP,
    REPLY,
    SEARCHING,
    START,
    TO_A_PHOTO,
    UNANSWERED,
    Interfaces,
    Times,
)
from benchmarks.wide.world import World

SMALL = World()
COLUMNS = ("Discord", "Slack", "Telegram", "Terminal", "CLI", "HTTP", "Python")
_ON_STORED_DATA = (*(f"/{name}" for name in COMMANDS), *SEARCHING, "GET /metrics", "townhall backup FILE")
PARTS = {
    "words": (10_000, "words in a reply", (REPLY,)),
    "megapixels": (12, "megapixels", (TO_A_PHOTO,)),
    "channels": (10_000, "channels", (START, REPLY, UNANSWERED, "/status")),
    "messages": (1_000_000, "stored messages", (START, REPLY, IN_A_GROUP, UNANSWERED, *_ON_STORED_DATA)),
    "blocked": (5000, "blocked words", (START, REPLY, UNANSWERED, "townhall moderate FILE")),
    "plugins": (20, "plugins", (START, REPLY, UNANSWERED, "/help", "townhall --help")),
    "lines": (10_000, "lines in a file", ("townhall moderate FILE", "townhall summarize FILE")),
}
"""For each field of `World`: its large value, what it counts, and the features that it could slow."""


async def times_in(world: World, features: Collection[str]) -> dict[str, Times]:
    async with staged("discord", "slack", "telegram") as stage:
        return await Interfaces(stage, world, await world.build(stage), features).times()


async def run(parts: Collection[str]) -> None:
    rows = []
    for part in parts:
        size, counted, features = PARTS[part]
        small = await times_in(SMALL, features)  # anew for each part, since a machine's speed drifts within minutes
        large = await times_in(replace(SMALL, **{part: size}), features)
        rows.append([f"**{getattr(SMALL, part):,} → {size:,} {counted}**", *[""] * len(COLUMNS)])
        for feature in features:
            pairs = ((small[column].get(feature), large[column].get(feature)) for column in COLUMNS)
            rows.append([feature, *(f"{figure(few)} → {figure(many)}" if few else "" for few, many in pairs)])
    print_table("Small and large, in milliseconds", ["", *COLUMNS], rows)
