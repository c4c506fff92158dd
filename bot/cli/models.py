"""townhall models"""

from __future__ import annotations

from typing import TYPE_CHECKING

import typer

from townhall.bot.cli.common import ConfigFile, launch

if TYPE_CHECKING:
    from townhall.runtime.config import Config
    from townhall.runtime.secrets import Secrets


def register(cli: typer.Typer) -> None:
    models = typer.Typer(help="The models that the config uses.", no_args_is_help=True)
    cli.add_typer(models, name="models")

    @models.command()
    def pull(config: ConfigFile = None) -> None:
        """Fetch and prepare the local models, so that the first start need not."""
        launch(config, _pull)


async def _pull(config: Config, secrets: Secrets) -> None:
    from townhall.runtime.models.local.files import ensure_prepared
    from townhall.runtime.models.setup import roles_for

    roles = roles_for(config, secrets)
    roles = {role: chain for role, chain in roles.items() if role in {"chat", "classifier", *config.models}}
    moderation = config.plugins.get("moderation", {})
    if not (moderation.get("enabled", True) and moderation.get("local_model", True)):
        del roles["classifier"]
    for model in dict.fromkeys(model for chain in roles.values() for model in chain if model.startswith("local/")):
        typer.echo(f"{model} is ready in {ensure_prepared(model.removeprefix('local/'))}")
