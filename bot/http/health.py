"""/healthz: 200 while every platform is receiving and every plugin has started, else 503. It calls no model."""

from __future__ import annotations

from aiohttp import web

from townhall.bot.http.auth import TOKEN, carries, public
from townhall.runtime.runtime import Runtime


def routes(runtime: Runtime) -> list[web.RouteDef]:
    @public
    async def health(request: web.Request) -> web.Response:
        receiving = {name: adapter.problem is None for name, adapter in runtime.adapters.items()}
        is_well = all(receiving.values()) and not runtime.plugins.problems
        report: dict[str, object] = {"status": "ok" if is_well else "unhealthy", "receiving": receiving}
        if carries(request, runtime.secrets.get(TOKEN)):  # an error's text can name hosts and paths
            problems = {name: adapter.problem for name, adapter in runtime.adapters.items()} | runtime.plugins.problems
            report["problems"] = {name: runtime.secrets.redact(text) for name, text in problems.items() if text}
        return web.json_response(report, status=200 if is_well else 503)

    return [web.get("/healthz", health)]
