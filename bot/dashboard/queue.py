"""What waits for a moderator. The buttons are those of the cards in chat."""

from __future__ import annotations

from aiohttp import web

from townhall.bot.commands.dashboard import press_on_dashboard
from townhall.bot.dashboard.notices import Notice
from townhall.bot.dashboard.rendering import plain
from townhall.bot.dashboard.visit import Visit
from townhall.plugins.moderation import appeals, cases, incidents, reviews
from townhall.runtime.plugin.host import CORE

SHOWN = 25
LONGEST_BUTTON = 200
PATIENCE_SECONDS = 10


async def show(visit: Visit) -> web.Response:
    ctx = visit.moderation()
    filed, flagged = await appeals.queue(ctx), await reviews.queue(ctx)
    appealed = [(a, await cases.get(ctx, a.number), (await appeals.card(ctx, a)).buttons) for a in filed[:SHOWN]]
    reviewed = [(r, await reviews.reports(ctx, r), (await reviews.card(ctx, r)).buttons) for r in flagged[:SHOWN]]
    evidence = [case.evidence for _, case, _ in appealed] + [review.evidence for review in flagged[:SHOWN]]
    await visit.sight.look_at(shown.place for shown in evidence if shown)
    raid = await incidents.card(ctx, incident) if (incident := await incidents.newest(ctx)) else None
    return await visit.page(
        "queue",
        raid=(plain(raid.text), raid.buttons) if raid and raid.buttons else None,
        appeals=appealed,
        appeals_waiting=await appeals.count(ctx),
        reviews=reviewed,
        reviews_waiting=await reviews.count(ctx),
    )


async def press(visit: Visit) -> web.Response:
    """As a job, it outlives a crash, and runs in the one process that handles this space's other decisions."""
    ctx, mailbox = visit.runtime.plugins.context(CORE, visit.moderation().origin), visit.mailbox
    await mailbox.take()
    data = visit.form.get("button", "")[:LONGEST_BUTTON]
    await ctx.jobs.schedule(press_on_dashboard, ctx.event_id, at=ctx.now, data=data, mailbox=mailbox.key)
    await mailbox.wait(PATIENCE_SECONDS, Notice("Still working on it. Reload the page to see how it went."))
    return visit.same_page()
