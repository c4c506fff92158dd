"""The command line. Each module here has a `register(cli)`, and imports the rest of Townhall only when it is run."""

from __future__ import annotations

import gc
import importlib
import pkgutil

import typer


def build() -> typer.Typer:
    cli = typer.Typer(
        help="A self-hosted bot for communities on Discord, Slack and Telegram.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for found in pkgutil.iter_modules(__path__):
        if register := getattr(importlib.import_module(f"{__name__}.{found.name}"), "register", None):
            register(cli)
    return cli


def main() -> None:
    gc.set_threshold(50_000, 20, 100)  # by default, importing the SDKs sets off hundreds of collections
    build()()
