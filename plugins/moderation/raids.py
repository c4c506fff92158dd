"""Watch for waves of joins or of near-identical posts, and gather them into one incident."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from townhall.plugins.moderation import cases, effects, incidents, modlog, reviews, wording
from townhall.plugins.moderation.base import Ctx, plugin
from townhall.plugins.moderation.detect.similarity import fingerprint
from townhall.plugins.moderation.evidence import Evidence
from townhall.plugins.moderation.incidents import MOST_SUSPECTS, Incident, Suspect
from townhall.plugins.moderation.records import turn
from townhall.plugins.moderation.waves import Waves
from townhall.runtime import Join, Member, Message, Refused

SHORTEST_POST = 20  # many people do write "congratulations!" at once
OVER_AFTER = timedelta(minutes=10)
REDRAW_AFTER = timedelta(seconds=5)


@dataclass(slots=True)
class _Watch:
    """What is known of one space without asking the database."""

    waves: Waves[Suspect] = field(default_factory=Waves)
    incident: Incident | None = None
    has_posted: dict[Member, bool] = field(default_factory=dict)
    """For each of the incident's suspects."""
    kinds: set[str] = field(default_factory=set)
    """Of the incident's waves."""
    redraw_at: datetime | None = None


class _Watches(dict[str, _Watch]):
    def __missing__(self, space: str) -> _Watch:
        return self.setdefault(space, _Watch())


@plugin.hook("member_joined", priority=200, when=lambda ctx: ctx.settings.raid_joins > 0)
async def count_join(ctx: Ctx, join: Join) -> None:
    await _count(ctx, "joins", Suspect(join.author), ctx.now, ctx.settings.raid_joins)


@plugin.hook("message_received", priority=200, when=lambda ctx: ctx.settings.raid_posts > 0)
async def count_post(ctx: Ctx, message: Message) -> None:
    # Many members may well put the same question to the bot.
    if len(message.text) >= SHORTEST_POST and not message.is_addressed:
        suspect = Suspect(message.author, Evidence.of(message))
        await _count(ctx, fingerprint(message.text), suspect, message.time, ctx.settings.raid_posts)


async def covering(ctx: Ctx, member: Member) -> Incident | None:
    """The raid that is going on, if the member is part of it. Its card speaks for all that they post."""
    if (incident := await incidents.newest(ctx)) is None or incident.is_dismissed:
        return None
    is_live = _is_live(ctx, incident) or _is_live(ctx, _watch(ctx).incident)
    return incident if is_live and await incidents.has_suspect(ctx, incident, member) else None


async def submit(
    ctx: Ctx, member: Member, shown: Evidence, reasons: Sequence[str], *, is_removed: bool = False
) -> None:
    """Queue a message for review, or hold it behind the card of its author's raid."""
    if incident := await covering(ctx, member):
        await reviews.hold(ctx, incident.number, member, shown, reasons, is_removed=is_removed)
        await _redraw_soon(ctx, incident)
    else:
        await reviews.submit(ctx, member, shown, reasons, is_removed=is_removed)


async def delete_soon(ctx: Ctx, member: Member, shown: Evidence, reason: str) -> None:
    """As a job, so that the channel's ordinary messages do not wait behind hundreds of deletions."""
    await ctx.jobs.schedule(delete_post, f"delete/{shown.key}", at=ctx.now, member=member, shown=shown, reason=reason)


@plugin.job()
async def delete_post(ctx: Ctx, member: Member, shown: Evidence, reason: str) -> None:
    try:
        await effects.delete(ctx, (shown.message_id,), reason)
    except Refused as error:
        why = str(error)
        await submit(ctx, member, shown, [reason, wording.not_deleted(why)])
        if (incident := await covering(ctx, member)) and not incident.problem:
            await incidents.revise(ctx, incident.number, lambda stored: replace(stored, problem=why))
    else:
        await submit(ctx, member, shown, [reason], is_removed=True)


@plugin.job()
async def redraw(ctx: Ctx, number: int, latest: datetime) -> None:
    await incidents.revise(ctx, number, lambda incident: replace(incident, latest=max(incident.latest, latest)))


def _watch(ctx: Ctx) -> _Watch:
    return ctx.state(_Watches)[ctx.place.space_key]


def _is_live(ctx: Ctx, incident: Incident | None) -> bool:
    return incident is not None and ctx.now - incident.latest < OVER_AFTER


async def _count(ctx: Ctx, kind: str, suspect: Suspect, time: datetime, threshold: int) -> None:
    if wave := _watch(ctx).waves.add(kind, suspect.member.id, suspect, time, max(threshold, 2)):
        async with turn(ctx, "raids"):
            await _gather(ctx.unattended(), kind, wave)


async def _gather(ctx: Ctx, kind: str, wave: Sequence[Suspect]) -> None:
    watch = _watch(ctx)
    incident = watch.incident = replace(await _current(ctx, kind), latest=ctx.now)
    known = watch.has_posted
    news = [suspect for suspect in wave if suspect.member not in known or (suspect.post and not known[suspect.member])]
    for suspect in news[: MOST_SUSPECTS - len(known)]:
        await incidents.enlist(ctx, incident, suspect)
        known[suspect.member] = suspect.post is not None
    if len(wave) > 1 and await covering(ctx, wave[0].member):
        await _retract_cards(ctx, incident, wave)
    if not incident.posts and len(wave) > 1:
        watch.incident = await incidents.revise(ctx, incident.number, lambda stored: replace(stored, latest=ctx.now))
    elif news:
        await _redraw_soon(ctx, incident)


async def _redraw_soon(ctx: Ctx, incident: Incident) -> None:
    watch = _watch(ctx)
    if watch.redraw_at is None or watch.redraw_at <= ctx.now:
        watch.redraw_at = due = ctx.now + REDRAW_AFTER
        key, latest = f"redraw/{due.timestamp()}", max(incident.latest, (watch.incident or incident).latest)
        await ctx.jobs.schedule(redraw, key, at=due, number=incident.number, latest=latest)


async def _current(ctx: Ctx, kind: str) -> Incident:
    """A dismissal silences the waves that it was about, and no others."""
    watch = _watch(ctx)
    if watch.incident and _is_live(ctx, watch.incident) and kind in watch.kinds:
        return watch.incident
    incident = await incidents.newest(ctx)  # the bot may have been restarted in the middle of one
    if incident is None or incident.is_dismissed or not (_is_live(ctx, incident) or _is_live(ctx, watch.incident)):
        incident = await incidents.start(ctx)
    if watch.incident is None or watch.incident.number != incident.number:
        watch.kinds, watch.redraw_at = set(), None
        watch.has_posted = {s.member: s.post is not None for s in await incidents.suspects(ctx, incident.number)}
    watch.kinds.add(kind)
    return incident


async def _retract_cards(ctx: Ctx, incident: Incident, wave: Sequence[Suspect]) -> None:
    """The first posts of a wave were carded one by one, before it could be told for what it is."""
    for suspect in wave:
        if suspect.post:
            await reviews.withhold(ctx, incident.number, suspect.post)
            async with turn(ctx, suspect.member.key):
                if case := await cases.opened_for(ctx, suspect.post.key):
                    await modlog.withdraw(ctx, case.posts)
                    await cases.save(ctx, replace(case, posts=()))
