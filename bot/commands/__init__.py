"""The built-in commands. Each module in this folder adds its own to the one core plugin."""

import importlib
import pkgutil

from townhall.bot.commands.core import plugin

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["plugin"]
