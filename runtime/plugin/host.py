"""The loaded plugins, and the way to call them."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from pydantic import BaseModel, Field, ValidationError, create_model

from townhall.runtime.chat import NOWHERE, Place
from townhall.runtime.errors import PluginError, SetupError
from townhall.runtime.plugin.commands import ButtonHandler, Command
from townhall.runtime.plugin.context import Context, Origin
from townhall.runtime.plugin.hooks import Bound, Cancel, Hook, HookName, run_chain
from townhall.runtime.plugin.jobs import JobHandler
from townhall.runtime.plugin.plugin import Plugin
from townhall.runtime.plugin.tools import Tool
from townhall.runtime.scopes import Mark, OwnerOnly, PerChannel
from townhall.runtime.section import Section, explain

if TYPE_CHECKING:
    from townhall.runtime.runtime import Runtime

log = logging.getLogger(__name__)
E = TypeVar("E")

CORE = "chat"
"""The name of the built-in commands' plugin. It is always on, and its settings are the core ones."""


class _Declared(Protocol):
    @property
    def plugin(self) -> str: ...
    @property
    def name(self) -> str: ...


D = TypeVar("D", bound=_Declared)


class Plugins:
    def __init__(self, runtime: Runtime, plugins: Iterable[Plugin]) -> None:
        self._runtime = runtime
        self.loaded: dict[str, Plugin] = {}
        self.commands: dict[str, Command] = {}
        self.buttons: dict[str, ButtonHandler] = {}
        self.jobs: dict[str, JobHandler] = {}
        self._tools: dict[str, Tool] = {}
        self._hooks: defaultdict[HookName, list[Hook]] = defaultdict(list)
        for plugin in plugins:
            self._add(plugin)
        for hooks in self._hooks.values():
            hooks.sort(key=lambda hook: -hook.priority)
        for command in self.commands.values():
            if " " in command.name and (bare := self.commands.get(command.name.split()[0])):
                raise PluginError(f"{bare.plugin}: /{bare.name} cannot stand beside /{command.name}; rename one")

    async def start(self) -> None:
        for plugin in self.loaded.values():
            for init in plugin.inits:
                await init.function(self.context(plugin.name, Origin(NOWHERE)))

    def context(self, plugin: str, origin: Origin) -> Context[Any]:
        return Context(self._runtime, self.loaded[plugin], origin)

    def is_enabled(self, plugin: str, place: Place) -> bool:
        return plugin == CORE or bool(self._runtime.settings.resolve(plugin, place).enabled)

    def hooks(self, name: HookName, origin: Origin) -> list[Bound]:
        """The hooks that apply, in order."""
        return [(hook, ctx) for hook in self._hooks.get(name, ()) if (ctx := self._if_it_applies(hook, origin))]

    def tools(self, origin: Origin) -> dict[str, Tool]:
        return {name: tool for name, tool in self._tools.items() if self._if_it_applies(tool, origin)}

    async def fire(self, name: HookName, origin: Origin, event: E) -> E | Cancel:
        return await run_chain(self.hooks(name, origin), event)

    def _if_it_applies(self, declared: Hook | Tool, origin: Origin) -> Context[Any] | None:
        if not self.is_enabled(declared.plugin, origin.place):
            return None
        ctx = self.context(declared.plugin, origin)
        try:
            return ctx if declared.when is None or declared.when(ctx) else None
        except Exception:
            log.exception("The `when` of %s failed", declared.signature.label)
            return ctx  # skipping it could open the gate

    def _add(self, plugin: Plugin) -> None:
        if plugin.name in self.loaded:
            raise PluginError(f"Two plugins are named {plugin.name!r}; rename or remove one")
        self.loaded[plugin.name] = plugin
        if plugin.name != CORE:
            self._runtime.settings.register(plugin.name, self._configured(plugin))
        _index(self.commands, plugin.commands, "the command /")
        _index(self._tools, plugin.tools, "the tool ")
        _index(self.buttons, plugin.buttons, "the button ", prefix=f"{plugin.name}.")
        _index(self.jobs, plugin.jobs, "the job ", prefix=f"{plugin.name}.")
        for hook in plugin.hooks:
            self._hooks[hook.name].append(hook)

    def _configured(self, plugin: Plugin) -> BaseModel:
        try:
            return settings_model(plugin).model_validate(self._runtime.config.plugins.get(plugin.name, {}))
        except ValidationError as error:
            raise SetupError(f"{self._runtime.config.source}: {explain(error, 'plugins', plugin.name)}") from None


def settings_model(plugin: Plugin) -> type[BaseModel]:
    """The plugin's own settings, with `enabled`."""
    declared = plugin.settings or Section
    is_guarded = any(Mark.OWNER_ONLY in field.metadata for field in declared.model_fields.values())
    switch = OwnerOnly[bool] if is_guarded else PerChannel[bool]
    bases: tuple[type[BaseModel], ...] = (declared,) if issubclass(declared, Section) else (declared, Section)
    enabled = Field(plugin.enabled, description="Whether the plugin is on.")
    return create_model(declared.__name__, __base__=bases, enabled=(switch, enabled))


def _index(index: dict[str, D], declared: Iterable[D], what: str, prefix: str = "") -> None:
    for item in declared:
        if other := index.get(prefix + item.name):
            raise PluginError(f"{item.plugin} and {other.plugin} both declare {what}{item.name}; rename one")
        index[prefix + item.name] = item
