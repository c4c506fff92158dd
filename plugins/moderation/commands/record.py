"""Commands that read and amend the record."""

from __future__ import annotations

from dataclasses import replace

from townhall.plugins.moderation import appeals, cases, executor, powers, reviews, wording
from townhall.plugins.moderation.base import LINES, Ctx, plugin
from townhall.plugins.moderation.records import turn
from townhall.runtime import Member, Outgoing, fixed

LISTED = 20
OFFERED = 5


@plugin.command("cases", moderator=True, answer="quiet")
async def list_cases(ctx: Ctx, member: Member | None = None) -> str:
    """List a member's cases, or the latest ones."""
    powers.require_space(ctx)
    found = await cases.newest(ctx, member)
    # Where this answer is public, notes go by DM, and nothing shows that there are any.
    notes = [] if ctx.platform.can("ephemeral") else [case for case in found if case.kind == "note"]
    if notes:
        await ctx.send(LINES.join(wording.listed(ctx, case) for case in notes[:LISTED]), private=True)
    shown = [case for case in found if case not in notes]
    lines = [wording.listed(ctx, case) for case in shown[:LISTED]]
    if len(shown) > LISTED:
        lines.append(fixed("There are older ones too."))
    if member and not lines:
        return fixed("{member} has no cases.", member=member)
    return LINES.join(lines) or fixed("There are no cases yet.")


@plugin.command("case", moderator=True, answer="private")
async def show_case(ctx: Ctx, number: int) -> Outgoing:
    """Show a case, with its evidence and an undo button."""
    powers.require_space(ctx)
    return await executor.card(ctx, await cases.get(ctx, number))


@plugin.command("reason", moderator=True, answer="quiet")
async def amend(ctx: Ctx, number: int, reason: str) -> str:
    """Change the reason of a case."""
    powers.require_space(ctx)
    case = await cases.get(ctx, number)
    await powers.authorize(ctx.at(case.place), case.kind, case.member)
    async with turn(ctx, case.subject):
        await executor.update(ctx, replace(await cases.get(ctx, number), reason=cases.valid_reason(reason)))
    return fixed("Case {number} has its new reason.", number=number)


@plugin.command(moderator=True, answer="private")
async def queue(ctx: Ctx) -> str:
    """Show the appeals and messages that have waited longest for a decision."""
    powers.require_space(ctx)
    filed, flagged = await appeals.queue(ctx), await reviews.queue(ctx)
    for appeal in filed[:OFFERED]:
        await ctx.send(await appeals.card(ctx, appeal), private=True)
    for review in flagged[:OFFERED]:
        await ctx.send(await reviews.card(ctx, review), private=True)
    return fixed("Appeals waiting: {appeals}. Reviews waiting: {reviews}.", appeals=len(filed), reviews=len(flagged))
