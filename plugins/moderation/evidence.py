"""The message that a case or a review is about, and who may be shown it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from townhall.plugins.moderation.base import Ctx
from townhall.runtime import Fixed, Member, Message, Place, PlatformError, code, fixed, link, shorten

LONGEST_KEPT = 4096
LONGEST_SHOWN = 400


@dataclass(frozen=True, slots=True)
class Evidence:
    place: Place
    message_id: str
    text: str

    @classmethod
    def of(cls, message: Message) -> Evidence:
        return cls(message.place, message.id, "\n".join((message.text, *message.hidden_links))[:LONGEST_KEPT])

    @property
    def key(self) -> str:
        return f"{self.place.channel_key}/{self.message_id}"


async def replied_to(ctx: Ctx, author: Member) -> Evidence | None:
    """The message that the command answers, if `author` wrote it."""
    if (quote := ctx.reply_to) is None or quote.author != author:
        return None
    logged = await ctx.log.get(quote.id)
    return Evidence.of(logged) if logged else Evidence(ctx.place, quote.id, quote.text[:LONGEST_KEPT])


async def latest(ctx: Ctx, author: Member) -> Evidence | None:
    """The message replied to, or else the author's last one here: not every platform lets a command be a reply."""
    return await replied_to(ctx, author) or next(map(Evidence.of, await ctx.log.newest(1, author=author)), None)


async def is_public(ctx: Ctx, place: Place) -> bool:
    """When the platform does not say, it is not."""
    with suppress(PlatformError):
        return (await ctx.at(place).platform.describe()).is_public
    return False


async def show(ctx: Ctx, evidence: Evidence) -> Fixed:
    """For moderators. They may not all read a private channel, so what was said in one is only linked to."""
    url = ctx.at(evidence.place).platform.link(evidence.message_id)
    where = link(fixed("the message"), url)
    if not await is_public(ctx, evidence.place):
        return fixed("See {where}, in a private channel.", where=where)
    # As code, its links and mentions are dead.
    quoted = code(shorten(evidence.text, LONGEST_SHOWN)) if evidence.text.strip() else fixed("No text.")
    return fixed("{text} ({where})", text=quoted, where=where) if url else quoted
