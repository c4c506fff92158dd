"""A member's one appeal against a case, and the moderators' answer."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import timedelta

from townhall.plugins.moderation import cases, executor, modlog, notices, powers, tags, wording
from townhall.plugins.moderation.base import LINES, Ctx, plugin
from townhall.plugins.moderation.cases import PENALTIES, Case
from townhall.plugins.moderation.records import load, turn
from townhall.runtime import Fixed, Outgoing, Right, Sent, UserError, code, fixed

LONGEST = 1000
DRAFT_KEPT = timedelta(hours=1)
MOST_OFFERED = 5


@dataclass(frozen=True, slots=True)
class Appeal:
    number: int
    text: str
    event_id: str = ""
    posts: tuple[Sent, ...] = ()


@plugin.command(answer="private")
async def appeal(ctx: Ctx, reason: str) -> str | Outgoing:
    """Ask the moderators to take back a warning, mute, kick or ban."""
    if len(reason) > LONGEST:
        raise UserError(fixed("That is too long. Keep it to {count} characters.", count=LONGEST))
    own = ctx.store.everywhere.of(ctx.member)
    record = await (cases.in_every_space(ctx, ctx.member) if ctx.place.is_dm else cases.newest(ctx, ctx.member))
    for case in record:
        filed = await _find(ctx.at(case.place), case.number) if case.appeal == "open" else None
        if filed and filed.event_id == ctx.event_id:  # a replay
            return _filed(case)
    open_to = sorted((case for case in record if _is_open_to_appeal(ctx, case)), key=lambda c: PENALTIES.index(c.kind))
    if not open_to:
        return fixed("You have no case that can be appealed. Each can be appealed once.")
    if len(open_to) == 1:
        return await _file(ctx.at(open_to[0].place), open_to[0].number, reason)
    await own.set("appeal", reason, ttl=DRAFT_KEPT)
    lines, buttons = [fixed("Which case is this about?")], []
    for position, case in enumerate(open_to[:MOST_OFFERED], 1):
        there = ctx.at(case.place)
        space, headline = await notices.space_name(there), wording.headline(there, case)
        lines.append(fixed("({position}) In {space}: {case}", position=position, space=space, case=headline))
        buttons.append(appeal_for.labelled(str(position), space=await tags.of_space(there), number=case.number))
    return Outgoing(LINES.join(lines), tuple(buttons))


@plugin.button(answer="private")
async def appeal_for(ctx: Ctx, space: str, number: int) -> str:
    own = ctx.store.everywhere.of(ctx.member)
    if (text := await own.get("appeal")) is None:
        raise UserError(fixed("Send me {appeal} and your reasons first.", appeal=ctx.platform.command("appeal")))
    answer = await _file(await tags.in_space(ctx, space), number, text)
    await own.delete("appeal")
    return answer


@plugin.button()
async def on_appeal(ctx: Ctx, space: str, number: int, accept: bool) -> str:
    return await decide(await tags.in_space(ctx, space), number, accept=accept)


async def queue(ctx: Ctx) -> list[Appeal]:
    """The first of those that wait for a decision, by case."""
    return [load(Appeal, stored) for stored in (await ctx.store.space.items("appeal/")).values()]


async def count(ctx: Ctx) -> int:
    return await ctx.store.space.count("appeal/")


async def decide(ctx: Ctx, number: int, *, accept: bool) -> Fixed:
    """With the asker's rights: either answer needs the right that the case took. The first one stands."""
    await powers.require(ctx, Right.MODERATE)
    async with turn(ctx, f"appeal/{number}"):
        case, filed = await cases.get(ctx, number), await _find(ctx, number)
        ctx = ctx.at(case.place)
        await powers.authorize(ctx, case.kind, case.member)
        if filed is None or case.member is None:
            raise UserError(fixed("That is no longer waiting for a decision."))
        if accept and case.state == "replaced" and await cases.in_force(ctx, case.kind, case.subject):
            raise UserError(fixed("A later case has replaced this one. Undo that one first."))
        if accept and executor.can_undo(case):
            await executor.undo(ctx, number)
        async with turn(ctx, case.subject):
            case = replace(await cases.get(ctx, number), appeal="accepted" if accept else "denied")
            await executor.update(ctx, case)
        outcome = await _announce(ctx, case, accept=accept)
        closing = fixed("{outcome} Decided by {name}.", outcome=outcome, name=ctx.member)
        await modlog.revise(ctx, filed.posts, Outgoing(LINES.join([(await card(ctx, filed)).text, closing])))
        await ctx.store.space.delete(f"appeal/{number:08}")
    return outcome


async def card(ctx: Ctx, filed: Appeal) -> Outgoing:
    case = await cases.get(ctx, filed.number)
    lines = [fixed("Appeal: {text}", text=code(filed.text)), await wording.card(ctx, case)]
    space = await tags.of_space(ctx)
    buttons = (
        on_appeal.labelled(label, space=space, number=case.number, accept=accept)
        for label, accept in ((fixed("Accept"), True), (fixed("Deny"), False))
    )
    return Outgoing(LINES.join(lines), tuple(buttons))


def _is_open_to_appeal(ctx: Ctx, case: Case) -> bool:
    return case.member == ctx.member and case.kind in PENALTIES and not case.appeal and cases.stands(case, ctx.now)


async def _file(ctx: Ctx, number: int, text: str) -> Fixed:
    async with turn(ctx, ctx.member.key):
        case = await cases.get(ctx, number)
        if not _is_open_to_appeal(ctx, case):
            raise UserError(fixed("You have no case that can be appealed. Each can be appealed once."))
        ctx, filed = ctx.at(case.place), Appeal(number, text, ctx.event_id)
        ctx.speak_here()  # it may have come by DM, and its card is for the space's moderators
        if not await _find(ctx, number):
            filed = replace(filed, posts=await modlog.post(ctx, await card(ctx, filed)))
            await ctx.store.space.set(f"appeal/{number:08}", filed, about=ctx.member)
        await executor.update(ctx, replace(case, appeal="open"))
    return _filed(case)


def _filed(case: Case) -> Fixed:
    return fixed(
        "Your appeal against case {number} is with the moderators. I'll tell you their answer.", number=case.number
    )


async def _announce(ctx: Ctx, case: Case, *, accept: bool) -> Fixed:
    space = await notices.space_name(ctx)
    if accept:
        outcome = fixed("Appeal accepted.")
        notice = fixed("Your appeal in {space} was accepted: case {number} is lifted.", space=space, number=case.number)
    else:
        outcome = fixed("Appeal denied.")
        notice = fixed("Your appeal in {space} was denied: case {number} stands.", space=space, number=case.number)
    if case.member and await notices.tell(ctx, case.member, notice):
        return outcome
    return fixed("{outcome} I couldn't deliver the notice to them.", outcome=outcome)


async def _find(ctx: Ctx, number: int) -> Appeal | None:
    return await ctx.store.space.get_as(Appeal, f"appeal/{number:08}")
