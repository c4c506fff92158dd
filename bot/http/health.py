"""/healthz: 200 while every platform is received and stored, and every plugin has started, else 503."""

from __future__ import annotations

from aiohttp import web

from townhall.bot.http.auth import TOKEN, carries, public
from townhall.runtime.runtime import Runtime


def routes(runtime: Runtime) -> list[web.RouteDef]:
    @public
    async def health(request: web.Request) -> web.Response:
        stuck = runtime.db.problem  # nothing is taken in that cannot be stored
        receiving = {name: not stuck and adapter.problem is None for name, adapter in runtime.adapters.items()}
        is_well = all(receiving.values()) and not stuck and not runtime.plugins.problems
        report: dict[str, object] = {"status": "ok" if is_well else "unhealthy", "receiving": receiving}
        if carries(request, runtime.secrets.get(TOKEN)):  # an error's text can name hosts and paths
            problems = {name: adapter.problem for name, adapter in runtime.adapters.items()} | runtime.plugins.problems
            problems["database"] = stuck
            report["problems"] = {name: runtime.secrets.redact(text) for name, text in problems.items() if text}
        return web.json_response(report, status=200 if is_well else 503)

    return [web.get("/healthz", health)]
