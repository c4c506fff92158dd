"""The first page: health, activity and spend, for one space or the whole bot."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from townhall.bot.approvals import Approvals
from townhall.bot.dashboard import charts
from townhall.bot.dashboard.rendering import figure
from townhall.bot.dashboard.visit import Visit
from townhall.bot.values import dollars
from townhall.plugins.moderation import appeals, reviews
from townhall.runtime.chat import Place
from townhall.runtime.rights import Right
from townhall.runtime.store.activity import DAY

DAYS = 30
SPACES_A_PAGE = 25


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    detail: str
    problem: str | None


async def show(visit: Visit) -> web.Response:
    today = int(visit.runtime.clock.time()) // DAY
    days = range(today - DAYS + 1, today + 1)
    heard = await visit.site.totals.messages(days[-math.ceil(visit.runtime.config.limits.retention_days) :])
    messages = {day: c.total() if visit.is_whole_bot else c[visit.space.space_key] for day, c in heard.items()}
    return await visit.page(
        "overview",
        checks=list(_health(visit)),
        messages_today=messages[today],
        activity=charts.by_day(messages, figure, least_top=2),
        spend=await _spend(visit, days) if Right.ADMIN in visit.rights else None,  # as /spend has it
        spaces=await _spaces(visit, heard) if visit.is_whole_bot else None,
        waiting=await _waiting(visit) if visit.has_moderation and not visit.is_whole_bot else None,
    )


def _health(visit: Visit) -> Iterator[Check]:
    """An error's text can name hosts and paths, so only owners read it."""
    runtime = visit.runtime

    def check(name: str, detail: str, problem: object) -> Check:
        told = runtime.secrets.redact(str(problem)) if visit.is_owner else "The bot's owner can see why."
        return Check(name, detail, told if problem else None)

    for name, adapter in runtime.adapters.items():
        if visit.is_whole_bot or name == visit.space.platform:
            yield check(name.capitalize(), "Platform", adapter.problem)
    yield check("Database", "Storage", runtime.db.problem)
    roles: defaultdict[str, list[str]] = defaultdict(list)
    for role in runtime.model.roles if visit.is_owner else [runtime.settings.chat(visit.space).model]:
        for model in runtime.model.chain(role):
            roles[model].append(role)
    for model, used_for in roles.items():
        # The others load at first use, so until they fail we know nothing of them.
        if (error := runtime.model.problem(model)) or runtime.model.can("text", model):
            yield check(model, f"Model: {', '.join(used_for)}", error)
    for name, problem in runtime.plugins.problems.items():
        yield check(name, "Plugin", problem)


async def _spend(visit: Visit, days: range) -> dict[str, Any]:
    daily, uses = dict.fromkeys(days, 0.0), defaultdict[str, float](float)
    whole_bot, here, limits = visit.is_whole_bot, visit.space.space_key, visit.runtime.config.limits
    for day, rows in (await visit.site.totals.spending(days, visit.runtime.clock.time())).items():
        for space, purpose, usd in rows:
            if usd and (whole_bot or space == here):
                daily[day] += usd
                uses[purpose] += usd
    return {
        "chart": charts.by_day(daily, dollars, least_top=0.001),
        "today": daily[days[-1]],
        "cap": limits.daily_usd if whole_bot else limits.space_daily_usd,
        "uses": sorted(uses.items(), key=lambda use: -use[1]),
    }


async def _waiting(visit: Visit) -> dict[str, int]:
    ctx = visit.moderation()
    return {"reviews": await reviews.count(ctx), "appeals": await appeals.count(ctx)}


async def _spaces(visit: Visit, heard: dict[int, Counter[str]]) -> dict[str, Any]:
    """Busiest first. A DM is none of them."""
    quiet = [space for platform in visit.runtime.adapters for space in await Approvals(visit.runtime).spaces(platform)]
    totals = Counter({space.space_key: 0 for space in [*quiet, visit.holder.home]})
    for counts in heard.values():
        totals.update(counts)
    found = [(space, count) for key, count in totals.most_common() if not (space := Place.parse(f"{key}/")).is_dm]
    page = visit.number("page", 1)
    rows = found[(page - 1) * SPACES_A_PAGE : page * SPACES_A_PAGE]
    await visit.sight.look_at(space for space, _ in rows)
    return {"rows": rows, "total": len(found), "page": page, "has_more": len(found) > page * SPACES_A_PAGE}
