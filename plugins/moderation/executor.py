"""Carries cases out, ends them on time, and undoes them.

Each step can be repeated, and a case is `active` only after the last, so a replay finishes what a crash cut short.
"""

from __future__ import annotations

import secrets
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Literal

from townhall.plugins.moderation import cases, effects, links, modlog, notices, powers, tags, wording
from townhall.plugins.moderation.base import LINES, Ctx, plugin
from townhall.plugins.moderation.cases import PENALTIES, Case, Kind
from townhall.plugins.moderation.detect.learning import learn
from townhall.plugins.moderation.records import turn
from townhall.runtime import (
    Fixed,
    Leave,
    Outgoing,
    PlatformError,
    Right,
    Sent,
    UserError,
    fixed,
)

Manner = Literal["announced", "automatic", "told", "silent", "observed"]
"""`automatic` cards may be held back in a flood; a `told` case has a notice but no card, and a `silent` one neither; an
`observed` one records what was done outside the bot."""

LIFT_TRIED_EVERY, LIFT_TRIED_FOR = timedelta(minutes=5), timedelta(days=7)

_LASTING: tuple[Kind, ...] = ("ban", "mute", "lock", "slowmode")
_LIFTS: tuple[Kind, ...] = ("unban", "unmute", "unlock")
_FINAL: tuple[Kind, ...] = (*_LIFTS, "purge")
_ENDS: dict[Kind, tuple[Kind, ...]] = {
    "ban": ("ban", "mute"),
    "unban": ("ban",),
    "mute": ("mute",),
    "unmute": ("mute",),
    "lock": ("lock",),
    "unlock": ("lock",),
    "slowmode": ("slowmode",),
}


async def impose(ctx: Ctx, draft: Case, *, cause: str = "", manner: Manner = "announced") -> Case:
    """Open a case and carry it out, once for each `cause`: by default, the event. Check the asker's rights first."""
    if manner != "observed":
        powers.require_ability(ctx, draft.kind)
    cause = cause or f"{ctx.event_id or secrets.token_hex(8)}/{draft.kind}/{draft.subject}"
    async with turn(ctx, draft.subject):
        case = await cases.opened_for(ctx, cause)
        if case is None or case.state == "failed":
            await _require_presence(ctx, draft)
            case = await cases.open_case(ctx, draft, cause)
        if case.state == "pending":
            case = await _carry_out(ctx, case, manner)
    if case.kind == "ban" and case.state == "active":
        await _share(ctx, case)
    elif case.kind == "unban":
        await _unshare(ctx, case)
    return case


async def undo(ctx: Ctx, number: int) -> Case:
    """Take a case back, with the asker's rights."""
    await powers.require(ctx, Right.MODERATE)
    case = await cases.get(ctx, number)
    ctx = ctx.at(case.place)
    await powers.authorize(ctx, case.kind, case.member)
    case = await reverse(ctx, case)
    if case.evidence and case.kind != "note":
        await learn(ctx, case.evidence.text, "ok")
    return case


async def reverse(ctx: Ctx, case: Case) -> Case:
    """`undo`, for a caller that has checked the rights."""
    ctx = ctx.at(case.place)
    async with turn(ctx, case.subject):
        case = await cases.get(ctx, case.number)
        is_a_replay = bool(ctx.event_id) and case.undone_in == ctx.event_id
        if not is_a_replay:
            if not can_undo(case):
                raise UserError(fixed("Case {number} has nothing left to undo.", number=case.number))
            await effects.lift(ctx, case)
            if case.kind == "delete" and case.member and case.evidence:
                await effects.restore(ctx, case.member, case.evidence)
            case = replace(case, state="undone", undone_by=ctx.origin.member, undone_in=ctx.event_id)
        await update(ctx, case)
    if case.kind == "ban":
        await _unshare(ctx, case)
    return case


def can_undo(case: Case) -> bool:
    return case.state == "active" and case.kind not in _FINAL and (case.kind != "slowmode" or case.seconds > 0)


async def update(ctx: Ctx, case: Case) -> Case:
    """Save a changed case, and bring its cards up to date. Hold its subject's turn."""
    await cases.save(ctx, case)
    if case.posts:
        await modlog.revise(ctx, case.posts, await card(ctx, case))
    return case


async def card(ctx: Ctx, case: Case) -> Outgoing:
    button = undo_case.labelled(fixed("Undo"), space=await tags.of_space(ctx), number=case.number)
    return Outgoing(await wording.card(ctx, case), (button,) if can_undo(case) else ())


async def answer(ctx: Ctx, case: Case) -> Fixed:
    """For the moderator who acted."""
    return LINES.join([wording.headline(ctx, case), *wording.shortfalls(case), *await modlog.reminder(ctx)])


@plugin.button()
async def undo_case(ctx: Ctx, space: str, number: int) -> str:
    await undo(await tags.in_space(ctx, space), number)
    return fixed("Case {number} is undone.", number=number)


@plugin.job(always=True)
async def expire(ctx: Ctx, number: int) -> None:
    async with turn(ctx, (await cases.get(ctx, number)).subject):
        if (case := await cases.get(ctx, number)).state != "active":
            return
        try:
            await effects.lift(ctx, case)
        except PlatformError as error:
            await _lift_later(ctx, case, error)
        else:
            await update(ctx, replace(case, state="ended"))


async def _lift_later(ctx: Ctx, case: Case, error: PlatformError) -> None:
    """An outage can outlast a job's own retries, and must not make a timed ban permanent."""
    if await ctx.store.space.add(f"overdue/{case.number}", True, ttl=2 * LIFT_TRIED_FOR):
        text = fixed("Case {number} has run out, but I couldn't lift it: {why}", number=case.number, why=error)
        await modlog.post(ctx, (await card(ctx, case)).with_text(text))
    if case.until and ctx.now < case.until + LIFT_TRIED_FOR:
        await _expire_at(ctx, case, ctx.now + LIFT_TRIED_EVERY)


async def _expire_at(ctx: Ctx, case: Case, time: datetime) -> None:
    await ctx.unattended().jobs.schedule(expire, f"expire/{case.number}", at=time, number=case.number)


@plugin.hook("member_left")
async def record_outside_ban(ctx: Ctx, leave: Leave) -> None:
    if leave.banned:  # adapters do not report our own
        draft = cases.draft(ctx, "ban", leave.author, fixed("Banned outside the bot."))
        await impose(ctx, replace(draft, actor=leave.by), manner="observed")


async def _require_presence(ctx: Ctx, draft: Case) -> None:
    """Platforms let these pass for someone who is not there, and we would report them as done."""
    if draft.member and draft.kind in ("mute", "unmute", "kick") and not await ctx.platform.standing(draft.member):
        raise UserError(fixed("{member} is not a member here.", member=wording.who(draft.member)))


async def _carry_out(ctx: Ctx, case: Case, manner: Manner) -> Case:
    notice, tells = None, manner in ("announced", "told") and case.kind in PENALTIES
    if tells and case.kind in ("kick", "ban"):  # afterwards, a DM may no longer reach them
        case, notice = await _tell(ctx, case)
    try:
        if manner != "observed":
            case = await effects.apply(ctx, case)
    except PlatformError:
        await modlog.withdraw(ctx, [notice] if notice else [])
        await cases.save(ctx, replace(case, state="failed"))
        raise
    for kind in _ENDS.get(case.kind, ()):
        if earlier := await cases.in_force(ctx, kind, case.subject):
            await update(ctx, replace(earlier, state="replaced"))
        elif case.kind in _LIFTS:
            case = replace(case, ends_nothing=True)
    if case.kind in _LASTING:
        await cases.put_in_force(ctx, case)
        if case.until:
            await _expire_at(ctx, case, case.until)
    await cases.index(ctx, case)
    if tells:
        case, _ = await _tell(ctx, case)
    case = replace(case, state="active")
    if manner not in ("told", "silent"):
        post = modlog.post_unasked if manner == "automatic" else modlog.post
        case = replace(case, posts=await post(ctx, await card(ctx, case)))
    return await cases.save(ctx, case)


async def _tell(ctx: Ctx, case: Case) -> tuple[Case, Sent | None]:
    if case.member is None or case.is_told is not None:
        return case, None
    notice = await notices.tell(ctx, case.member, await notices.of_penalty(ctx, case))
    return await cases.save(ctx, replace(case, is_told=notice is not None)), notice


async def _share(ctx: Ctx, ban: Case) -> None:
    here = ctx.place.space_key
    for there in await _sharing_with(ctx, ban):
        own = await cases.in_force(there, "ban", ban.subject)
        copy = Case("ban", there.place, ban.time, ban.member, reason=ban.reason, until=ban.until, shared_from=here)
        try:
            if ban.member and not (own and own.shared_from != here) and not await powers.is_staff(there, ban.member):
                await impose(there, copy, cause=f"shared/{here}/{ban.number}", manner="automatic")
        except PlatformError as error:
            await _report_unshared(there, ban, error)


async def _unshare(ctx: Ctx, case: Case) -> None:
    for there in await _sharing_with(ctx, case):
        copy = await cases.in_force(there, "ban", case.subject)
        if copy and copy.shared_from == ctx.place.space_key:
            try:
                await reverse(there, copy)
            except PlatformError as error:
                await _report_unshared(there, case, error)


async def _sharing_with(ctx: Ctx, case: Case) -> list[Ctx]:
    """An account belongs to one platform, so a ban goes no further than that."""
    places = [] if case.shared_from else await links.linked(ctx)
    return [ctx.unattended().at(place) for place in places if place.platform == ctx.place.platform]


async def _report_unshared(there: Ctx, case: Case, error: PlatformError) -> None:
    text = fixed("A linked space banned or unbanned {id}, and I couldn't do so here: {why}", id=case.subject, why=error)
    await modlog.post_unasked(there, Outgoing(text))
