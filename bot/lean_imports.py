"""Load of each SDK only what is used. The rest would cost more time and memory than the whole bot.

Nothing is taken away: what was put off is imported when it is asked for. Only the command line does this, so a
program that embeds Townhall keeps its imports as they are.
"""

from __future__ import annotations

import importlib
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

_IMPORT = re.compile(r"^from (\.\w[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_UNRENAMED = re.compile(r"\s*(\w+)(?: as \1)?\s*")


def put_off_sdks() -> None:
    """Their imports define thousands of types, and we send and read plain JSON."""
    if "anthropic" not in sys.modules:
        for name in ("", ".types", ".types.shared", ".types.organization", ".types.beta", ".types.beta.organization"):
            put_off(f"anthropic{name}")
        put_off("anthropic._error_classes", until_called="make_status_error")
        put_off("anthropic.lib._tracing", until_called="finish_api_call_span")
        put_off("httpcore2")
    if "telegram" not in sys.modules:
        put_off("telegram")
        # Cryptography is for Telegram Passport, and httpx._main is that library's own command line.
        put_off("telegram._passport.credentials", lacking=("cryptography",))
        put_off("telegram._bot", lacking=("cryptography", "httpx._main"))
        put_off("telegram.request")


@contextmanager
def without(*optional: str) -> Iterator[None]:
    """Within the block these modules seem not to be installed, for a library that can do without them."""
    hidden = [name for name in optional if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None is importlib's sign for "absent"
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]


def put_off(name: str, *, until_called: str = "", lacking: tuple[str, ...] = ()) -> None:
    """Import a module without running it. A name that it only passes on is taken from its source; any other runs it.

    The function named in `until_called` can be imported by others, and is looked for at its first call.
    When it does run, it does so `without` the modules in `lacking`.
    A module that a release of the library no longer has is passed over.
    """
    try:
        spec = None if name in sys.modules else find_spec(name)
    except ImportError:
        return
    if not spec or not isinstance(loader := spec.loader, SourceFileLoader):
        return
    module = sys.modules[name] = module_from_spec(spec)
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, module)

    def find(attribute: str) -> Any:
        if source := _sources(Path(loader.path)).get(attribute):
            setattr(module, attribute, getattr(importlib.import_module(source, spec.parent), attribute))
        elif attribute.startswith("__") and attribute != "__all__":  # tools probe every module for these
            raise AttributeError(f"module {name!r} has no attribute {attribute!r}")
        elif spec.submodule_search_locations and find_spec(f"{name}.{attribute}"):
            return importlib.import_module(f"{name}.{attribute}")
        else:
            del module.__getattr__
            with without(*lacking):
                loader.exec_module(module)
        return getattr(module, attribute)

    vars(module)["__getattr__"] = find
    if until_called:
        _stand_in(module, until_called)


def _stand_in(module: ModuleType, function: str) -> None:
    def call(*args: Any, **kwargs: Any) -> Any:
        if vars(module).get(function) is call:
            delattr(module, function)
        return getattr(module, function)(*args, **kwargs)

    setattr(module, function, call)


@cache
def _sources(file: Path) -> dict[str, str]:
    """The module of each name that a file takes with `from .module import name`."""
    return {
        found[1]: source
        for source, names in _IMPORT.findall(file.read_text(encoding="utf-8"))  # parsing them takes a tenth of a start
        for name in names.strip("()").split(",")
        if (found := _UNRENAMED.fullmatch(name))
    }
