"""The object that a plugin's author declares everything on."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TypeVar, get_args

from pydantic import BaseModel

from townhall.runtime.errors import PluginError
from townhall.runtime.plugin.commands import Audience, ButtonHandler, Command
from townhall.runtime.plugin.hooks import Applies, Hook, HookName
from townhall.runtime.plugin.jobs import JobHandler
from townhall.runtime.plugin.signature import Function, Signature
from townhall.runtime.plugin.tools import Tool
from townhall.runtime.rights import Right
from townhall.runtime.section import suggest

F = TypeVar("F", bound=Function)

HOOK_SECONDS = 45.0
HANDLER_SECONDS = 120.0


class Plugin:
    """`enabled` is the default of the setting that every plugin has. An `essential` one shares moderation's budget."""

    def __init__(
        self,
        name: str,
        *,
        settings: type[BaseModel] | None = None,
        requires: Sequence[str] = (),
        optional: Sequence[str] = (),
        enabled: bool = True,
        essential: bool = False,
    ) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
            raise PluginError(f"{name!r} cannot name a plugin; use lower-case letters, digits and _")
        self.name, self.settings, self.enabled, self.essential = name, settings, enabled, essential
        self.requires, self.optional = tuple(requires), tuple(optional)
        self.hooks: list[Hook] = []
        self.commands: list[Command] = []
        self.buttons: list[ButtonHandler] = []
        self.tools: list[Tool] = []
        self.jobs: list[JobHandler] = []
        self.inits: list[Signature] = []

    def init(self, function: F) -> F:
        """Run `function(ctx)` once, before any event."""
        self.inits.append(signature := self._signature(function, function.__name__))
        signature.expect()
        return function

    def hook(
        self,
        name: HookName,
        *,
        priority: int = 0,
        timeout: float = HOOK_SECONDS,
        when: Applies | None = None,
        observes: bool = False,
    ) -> Callable[[F], F]:
        """Higher priorities run first. `when` says in which places it applies. One that `observes` changes nothing."""
        if name not in get_args(HookName):
            raise PluginError(f"{self.name}: there is no hook {name!r}.{suggest(name, get_args(HookName))}")

        def register(function: F) -> F:
            signature = self._signature(function, f"the {name} hook {function.__name__}")
            signature.expect("event")
            self.hooks.append(Hook(self.name, name, signature, priority, timeout, when, observes))
            return function

        return register

    def command(
        self,
        name: str | None = None,
        *,
        moderator: bool = False,
        right: Right | None = None,
        answer: Audience = "everyone",
        timeout: float = HANDLER_SECONDS,
    ) -> Callable[[F], F]:
        """A slash command. It returns Markdown, an `Outgoing` or None."""

        def register(function: F) -> F:
            called = name or function.__name__
            signature = self._signature(function, f"/{called}")
            self.commands.append(Command(self.name, called, signature, _right(moderator, right), answer, timeout))
            return function

        return register

    def button(
        self,
        *,
        moderator: bool = False,
        right: Right | None = None,
        answer: Audience = "quiet",
        timeout: float = HANDLER_SECONDS,
    ) -> Callable[[Function], ButtonHandler]:
        """What a press does. Make the button itself with the handler's `labelled`."""

        def register(function: Function) -> ButtonHandler:
            signature = self._signature(function, f"the button {function.__name__}")
            handler = ButtonHandler(self.name, function.__name__, signature, _right(moderator, right), answer, timeout)
            self.buttons.append(handler)
            return handler

        return register

    def tool(
        self,
        name: str | None = None,
        *,
        moderator: bool = False,
        right: Right | None = None,
        timeout: float = HANDLER_SECONDS,
        when: Applies | None = None,
    ) -> Callable[[F], F]:
        """A function that the agent may call, with the asker's rights."""

        def register(function: F) -> F:
            called = name or function.__name__
            signature = self._signature(function, f"the tool {called}")
            self.tools.append(Tool(self.name, called, signature, _right(moderator, right), timeout, when))
            return function

        return register

    def job(self, *, timeout: float = 600) -> Callable[[Function], JobHandler]:
        """Work for `ctx.jobs.schedule`. It outlives restarts, and after a crash it may run a second time."""

        def register(function: Function) -> JobHandler:
            signature = self._signature(function, f"the job {function.__name__}")
            self.jobs.append(handler := JobHandler(self.name, function.__name__, signature, timeout))
            return handler

        return register

    def _signature(self, function: Function, what: str) -> Signature:
        return Signature(function, f"{self.name}: {what}")


def _right(moderator: bool, right: Right | None) -> Right | None:
    return right or (Right.MODERATE if moderator else None)
