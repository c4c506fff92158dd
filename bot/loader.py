"""Find the plugins: bundled ones, installed ones, and the operator's files."""

from __future__ import annotations

import importlib
import importlib.util
import pkgutil
import sys
from importlib.metadata import entry_points
from pathlib import Path

import townhall.plugins
from townhall.runtime.config import Config
from townhall.runtime.errors import PluginError, SetupError
from townhall.runtime.plugin.plugin import Plugin
from townhall.runtime.section import suggest

ENTRY_POINT_GROUP = "townhall.plugins"


def load_plugins(config: Config, *given: Plugin) -> list[Plugin]:
    """One that the config file switches off is left out, so no chat can switch it on."""
    off = {name for name, table in config.plugins.items() if table.get("enabled") is False}
    bundled = [module.name for module in pkgutil.iter_modules(townhall.plugins.__path__)]
    installed = entry_points(group=ENTRY_POINT_GROUP)
    found = [
        *(_plugin_in(importlib.import_module(f"townhall.plugins.{name}"), name) for name in bundled if name not in off),
        *(_plugin_in(entry.load(), entry.value) for entry in installed if entry.name not in off),
        *map(_from_file, config.plugin_files),
        *given,
    ]
    known = {*bundled, *installed.names, *(plugin.name for plugin in found)}
    for name in config.plugins.keys() - known:
        raise SetupError(f"{config.source}: plugins.{name}: there is no such plugin.{suggest(name, known)}")
    return [plugin for plugin in dict.fromkeys(found) if plugin.name not in off]


def _from_file(path: Path) -> Plugin:
    spec = importlib.util.spec_from_file_location(f"townhall_plugin_{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise PluginError(f"plugin_files names {path}, which is not a Python file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return _plugin_in(module, str(path))


def _plugin_in(loaded: object, source: str) -> Plugin:
    plugin = getattr(loaded, "plugin", loaded)
    if not isinstance(plugin, Plugin):
        raise PluginError(f'{source} defines no plugin; add `plugin = Plugin("name")` at its top level')
    return plugin
