"""townhall run"""

from __future__ import annotations

import logging
from typing import Annotated

import typer

from townhall.bot.cli.common import ConfigFile, launch


def register(cli: typer.Typer) -> None:
    @cli.command()
    def run(
        verbose: Annotated[bool, typer.Option("--verbose", help="Log more.")] = False,
        json_logs: Annotated[bool, typer.Option("--json-logs", help="Log one JSON object a line.")] = False,
        config: ConfigFile = None,
    ) -> None:
        """Run on every platform whose token is set."""
        from townhall.bot.serve import serve

        launch(config, serve, logging.DEBUG if verbose else logging.INFO, json_logs=json_logs)
