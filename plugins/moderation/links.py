"""Spaces that an owner has linked, so that they share bans, rules and training."""

from __future__ import annotations

from townhall.plugins.moderation.base import Ctx
from townhall.runtime import Place

Circle = dict[str, str]
"""Spaces that are all linked with each other: by each one's key, the key of a place in it."""


async def linked(ctx: Ctx) -> list[Place]:
    """A place in each of the other spaces that this one is linked with. It costs one read."""
    here = ctx.place.space_key
    circle = _circle_of(here, await _circles(ctx))
    return [Place.parse(place) for space, place in circle.items() if space != here]


async def join(ctx: Ctx, other: Place) -> None:
    """Link this space, and all that it is linked with, to `other` and all that it is linked with."""
    circles = await _circles(ctx)
    ends = {place.space_key: place.channel_key for place in (ctx.place, other)}
    merged = _circle_of(ctx.place.space_key, circles) | _circle_of(other.space_key, circles) | ends
    await ctx.store.everywhere.set("links", [merged, *(c for c in circles if c.keys().isdisjoint(merged))])


async def leave(ctx: Ctx) -> None:
    here = ctx.place.space_key
    circles = [{space: place for space, place in c.items() if space != here} for c in await _circles(ctx)]
    await ctx.store.everywhere.set("links", [circle for circle in circles if len(circle) > 1])


async def _circles(ctx: Ctx) -> list[Circle]:
    return list(await ctx.store.everywhere.get("links", []))


def _circle_of(space: str, circles: list[Circle]) -> Circle:
    return next((circle for circle in circles if space in circle), {})
