"""What the bot is about to say."""

from __future__ import annotations

from dataclasses import dataclass, replace

from townhall.runtime.chat import Place


@dataclass(frozen=True, slots=True)
class Button:
    """Made by a button handler's `labelled`."""

    label: str
    data: str


@dataclass(frozen=True, slots=True)
class File:
    name: str
    media_type: str
    data: bytes
    is_voice: bool = False


@dataclass(frozen=True, slots=True)
class Outgoing:
    """Markdown, with what goes along. In a streamed reply `text` is one block and `before` is what led up to it."""

    text: str
    buttons: tuple[Button, ...] = ()
    files: tuple[File, ...] = ()
    reply_to: str = ""
    before: str = ""

    def with_text(self, text: str) -> Outgoing:
        return replace(self, text=text)


@dataclass(frozen=True, slots=True)
class Sent:
    """Names the messages that one `Outgoing` became, for editing or withdrawing them. It can be stored."""

    place: Place
    nonces: tuple[str, ...]


def as_outgoing(content: str | Outgoing) -> Outgoing:
    if not isinstance(content, str | Outgoing):
        raise TypeError(f"a message is a str or an Outgoing, not {type(content).__name__}")
    return content if isinstance(content, Outgoing) else Outgoing(content)
