"""A request for a turn, its result, and the handle that stands for it from enqueue to commit."""

from __future__ import annotations

import asyncio
import secrets
from dataclasses import dataclass, field

from townhall.runtime.chat import Member, Place
from townhall.runtime.models.types import Usage
from townhall.runtime.outgoing import Outgoing

MOST_REVISIONS = 2


@dataclass(frozen=True, slots=True)
class RunRequest:
    """The prompt is either `text`, or the logged message `message_id` with the chat that led up to it."""

    place: Place
    asker: Member
    text: str = ""
    message_id: str = ""
    receipt: int | None = None
    """The inbox entry that is finished when the reply is committed."""
    deliver: bool = True

    @property
    def session(self) -> str:
        return self.place.key


@dataclass(frozen=True, slots=True)
class RunResult:
    """`reply` has passed the gate. After a failure it is the notice, and `error` names the kind."""

    reply: Outgoing
    model: str = ""
    usage: Usage = field(default_factory=Usage)
    cost: float = 0.0
    error: str | None = None

    @property
    def text(self) -> str:
        return self.reply.text


class Run:
    def __init__(self, request: RunRequest) -> None:
        self.request = request
        # A run that is taken up again after a crash has the id that it had before.
        self.id = secrets.token_hex(8) if request.receipt is None else f"inbox-{request.receipt}"
        self.result: asyncio.Future[RunResult] = asyncio.get_running_loop().create_future()
        self.is_aborted = False
        self.working: asyncio.Timeout | None = None
        self.injected: str | None = None
        self._revisions = 0

    def abort(self) -> None:
        self.is_aborted = True
        if self.working and not self.working.expired():
            self.working.reschedule(0)

    def inject(self, text: str) -> bool:
        if self._revisions == MOST_REVISIONS:
            return False
        self._revisions += 1
        self.injected = text
        return True
