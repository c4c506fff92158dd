"""The terminal as a platform: one DM with the operator."""

from __future__ import annotations

import getpass
import secrets
from collections.abc import Callable

from townhall.runtime.adapter import Adapter, Host, Part, Rendered
from townhall.runtime.chat import ButtonPress, CommandCall, Event, Member, Message, Place
from townhall.runtime.outgoing import Button
from townhall.runtime.rights import Standing


class TerminalAdapter(Adapter):
    """Whoever owns the terminal reads lines and passes them to `event_for`; `show` prints Markdown."""

    platform = "terminal"
    abilities = frozenset({"ephemeral"})
    is_local = True

    def __init__(self, show: Callable[[str], None]) -> None:
        super().__init__()
        self._show = show
        self._buttons: dict[str, Button] = {}
        self.place = Place(self.platform, "", "chat")
        self.operator = Member(self.platform, "operator", getpass.getuser())

    def event_for(self, line: str) -> Event:
        """A message, a `/command`, or `/1` for the first button of the last message that had any."""
        event_id = secrets.token_hex(8)
        if button := self._buttons.get(line):
            return ButtonPress(self.place, event_id, self.operator, button.data)
        if line.startswith("/"):
            return CommandCall(self.place, event_id, self.operator, line[1:])
        return Message(self.place, event_id, self.operator, line)

    async def run(self, host: Host) -> None:
        self.problem = None
        self.ready.set()

    def render(self, markdown: str) -> list[Rendered]:
        # Control characters could rewrite the screen or the clipboard.
        text = "".join(character for character in markdown if character in "\n\t" or not _is_control(character))
        return [Rendered(text, text)] if text.strip() else []

    async def send(self, part: Part) -> str:
        self._show(part.body.text)
        if part.buttons:
            self._buttons = {f"/{number}": button for number, button in enumerate(part.buttons, 1)}
            self._show("   ".join(f"`{key}` {button.label}" for key, button in self._buttons.items()))
        return ""

    async def standing(self, place: Place, member_id: str) -> Standing | None:
        return Standing() if member_id == self.operator.id else None


def _is_control(character: str) -> bool:
    return character < " " or "\x7f" <= character < "\xa0"
