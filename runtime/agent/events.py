"""What the agent's hooks are given."""

from __future__ import annotations

from dataclasses import dataclass, replace

from townhall.runtime.models.types import Turn
from townhall.runtime.outgoing import Button, Outgoing


@dataclass(frozen=True, slots=True)
class AgentEnd:
    """The finished reply, before the gate, and the conversation that led to it."""

    reply: Outgoing
    turns: tuple[Turn, ...]

    @property
    def text(self) -> str:
        return self.reply.text

    def with_text(self, text: str, *buttons: Button) -> AgentEnd:
        return replace(self, reply=replace(self.reply, text=text, buttons=(*self.reply.buttons, *buttons)))
