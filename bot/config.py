"""Read townhall.toml and the secrets beside it."""

from __future__ import annotations

import os
from pathlib import Path

from dotenv import dotenv_values
from pydantic import ValidationError

from townhall.bot import toml
from townhall.bot.files import reading
from townhall.runtime.config import Config
from townhall.runtime.errors import SetupError
from townhall.runtime.secrets import Secrets
from townhall.runtime.section import explain

DEFAULT_PATH = Path("townhall.toml")
_PASTED_ALONG = "“”‘’\u200b\u2060\ufeff"


def load_config(path: Path | None) -> Config:
    """With no `path`, the file in the working folder is optional."""
    if path is None and not DEFAULT_PATH.exists():
        return Config()
    path = path or DEFAULT_PATH
    try:
        with reading(path) as file:
            return Config.model_validate(toml.parse(file.read())).read_from(path)
    except ValueError as error:
        raise SetupError(f"{path}: {explain(error) if isinstance(error, ValidationError) else error}") from None


def load_secrets(config_path: Path | None) -> Secrets:
    """The environment wins over the `.env` beside the config file, which wins over the one in the working folder."""
    values = read_dotenv(Path(".env")) | read_dotenv((config_path or DEFAULT_PATH).with_name(".env"))
    return Secrets(values | {name: value for name, value in os.environ.items() if value})


def read_dotenv(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    with reading(path) as file:
        values = dotenv_values(stream=file, interpolate=False)
    return {name: value.strip(_PASTED_ALONG) for name, value in values.items() if value}
