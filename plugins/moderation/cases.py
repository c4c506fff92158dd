"""/warn and /cases"""

from __future__ import annotations

from townhall.plugins.moderation.base import Ctx, plugin
from townhall.runtime import Fixed, Member, Standing, UserError, fixed


@plugin.command(moderator=True)
async def warn(ctx: Ctx, member: Member, reason: str = "") -> str:
    """Warn a member, and open a case."""
    actor, target = [await ctx.platform.standing(person) or Standing() for person in (ctx.member, member)]
    if member == ctx.member or member in ctx.owners or (target.rights and target.rank >= actor.rank):
        raise UserError(fixed("You can only act on members who rank below you."))
    number = await ctx.store.space.increment("cases")
    await ctx.store.space.set(f"case/{member.id}/{number:08}", {"number": number, "by": ctx.member.name, "why": reason})
    return fixed("Case {number}: warned {member}. {reason}", number=number, member=member.mention, reason=reason)


@plugin.command(moderator=True, answer="quiet")
async def cases(ctx: Ctx, member: Member) -> str:
    """List a member's cases."""
    found = await ctx.store.space.items(f"case/{member.id}/", reverse=True)
    lines = (fixed("Case {number}: warning by {by}. {why}", **case) for case in found.values())
    return Fixed("\n").join(lines) or fixed("{member} has no cases.", member=member)
