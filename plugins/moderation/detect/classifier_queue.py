"""Share the local classifiers among places: each is served in turn, and none waits long."""

from __future__ import annotations

import asyncio
import logging
import math
import time
from collections import deque
from dataclasses import dataclass

from townhall.plugins.moderation.base import Ctx
from townhall.plugins.moderation.detect.assessment import Scores
from townhall.runtime import ModelError, Windows

log = logging.getLogger(__name__)

BACKLOG_SECONDS = 5.0
REST_SECONDS = 300
BATCH_CHARACTERS = 600


@dataclass(frozen=True, slots=True)
class _Waiting:
    text: str
    since: float
    scores: asyncio.Future[Scores | None]

    def settle(self, scores: Scores | None) -> None:
        if not self.scores.done():
            self.scores.set_result(scores)


class ClassifierQueue:
    def __init__(self) -> None:
        self._lanes: dict[str, deque[_Waiting]] = {}
        self._busy_since: float | None = None
        self._failures, self._warnings = Windows(1, REST_SECONDS), Windows(1, REST_SECONDS)

    async def score(self, ctx: Ctx, text: str, is_patient: bool = False) -> Scores | None:
        """None where the classifiers are unavailable or, unless the caller is patient, too far behind."""
        now = time.monotonic()
        if self._failures.wait(""):
            return None
        if self._busy_since is None:
            self._busy_since = now
            ctx.spawn(self._work(ctx.unattended()))
        elif not is_patient and self._is_overdue(self._busy_since):  # on one batch: the models are being downloaded
            return None
        waiting = _Waiting(text, math.inf if is_patient else now, asyncio.get_running_loop().create_future())
        self._lanes.setdefault(ctx.place.space_key, deque()).append(waiting)
        return await waiting.scores

    async def _work(self, ctx: Ctx) -> None:
        batch: list[_Waiting] = []
        try:
            from townhall.plugins.moderation.detect import scoring  # it brings numpy

            while batch := self._next_batch():
                self._busy_since = time.monotonic()
                for waiting, scores in zip(batch, await scoring.score(ctx.model, [w.text for w in batch]), strict=True):
                    waiting.settle(scores)
        except ModelError as error:
            self._failures.use("")
            log.warning("Only rules screen messages for the next %d minutes. %s", REST_SECONDS // 60, error)
        finally:
            for waiting in (*batch, *(waiting for lane in self._lanes.values() for waiting in lane)):
                waiting.settle(None)
            self._lanes, self._busy_since = {}, None

    def _next_batch(self) -> list[_Waiting]:
        batch, room = [], BATCH_CHARACTERS
        while self._lanes and room > 0:
            key = next(iter(self._lanes))
            lane = self._lanes.pop(key)
            waiting = lane.popleft()
            if self._is_overdue(waiting.since):
                waiting.settle(None)
            else:
                batch.append(waiting)
                room -= len(waiting.text) + 20
            if lane:
                self._lanes[key] = lane  # to the back
        return batch

    def _is_overdue(self, since: float) -> bool:
        is_overdue = time.monotonic() - since > BACKLOG_SECONDS
        if is_overdue and self._warnings.take(""):
            log.warning("The classifier is over %g s behind, so only rules screen some messages", BACKLOG_SECONDS)
        return is_overdue
