"""townhall doctor"""

from __future__ import annotations

import typer

from townhall.bot.cli.common import ConfigFile, launch


def register(cli: typer.Typer) -> None:
    @cli.command()
    def doctor(config: ConfigFile = None) -> None:
        """Check the config, the data, the models and each platform, and say how to mend what is wrong."""
        from townhall.bot.operate.doctor import examine

        launch(config, examine)
