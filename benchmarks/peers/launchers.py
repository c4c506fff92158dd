"""How each bot is set up: its defaults, with rate, concurrency and debounce limits lifted, and no downloads."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

from tests.loopback.anthropic import OLDER_MODEL as MODEL
from tests.loopback.stage import Stage

Launch = tuple[list[str | Path], dict[str, str]]
Launcher = Callable[[Stage], Launch]
"""Writes a bot's config under the stage's home, and gives its command and environment."""

TOWNHALL = Path(sys.executable).with_name("townhall")
UNDER_LOAD = ("AstrBot",)
"""The other peers take minutes over what this one does in seconds."""

# nanobot has no setting for the Bot API's address.
_NANOBOT = """
import os, runpy
from telegram.ext import ApplicationBuilder
build = ApplicationBuilder.build
ApplicationBuilder.build = lambda self: build(self.base_url(os.environ["TELEGRAM_URL"] + "/bot"))
runpy.run_module("nanobot", run_name="__main__", alter_sys=True)
"""


def model_env(stage: Stage) -> dict[str, str]:
    return {"ANTHROPIC_API_KEY": stage.model.api_key, "ANTHROPIC_BASE_URL": stage.model.url}


def townhall(stage: Stage, *, moderated: bool) -> Launch:
    config = stage.write_config({"plugins.moderation.enabled": moderated, "plugins.moderation.local_model": None})
    cache = {"XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")), "HF_HUB_OFFLINE": "1"}
    return [TOWNHALL, "run", "--config", config], model_env(stage) | stage.chat.env | cache


def astrbot(stage: Stage, folder: Path) -> Launch:
    telegram, model = stage.chat, stage.model
    platform = {
        "id": "telegram",
        "type": "telegram",
        "enable": True,
        "telegram_token": telegram.token,
        "telegram_api_base_url": f"{telegram.url}/bot",
        "telegram_file_base_url": f"{telegram.url}/file/bot",
    }
    source = {
        "id": "anthropic",
        "provider": "anthropic",
        "type": "anthropic_chat_completion",
        "provider_type": "chat_completion",
        "enable": True,
        "key": [model.api_key],
        "api_base": model.url,
        "timeout": 120,
    }
    config = {
        "config_version": 5,
        "platform": [platform],
        "provider_sources": [source],
        "provider": [{"id": "chat", "provider_source_id": "anthropic", "model": MODEL, "enable": True}],
        "agent_runner": {"runner_type": "local", "config": {"model": {"provider_id": "chat"}}},
        "platform_settings": {"enable_id_white_list": False, "rate_limit": {"count": 0}},
        "dashboard": {"host": "127.0.0.1"},
        "disable_metrics": True,
    }
    _write(stage.home / "data/cmd_config.json", config)
    (stage.home / ".astrbot").touch()
    env = {"ASTRBOT_DISABLE_METRICS": "1", "TIKTOKEN_CACHE_DIR": str(folder / "tiktoken-cache")}
    return [folder / "astrbot/bin/astrbot", "run"], env


def nanobot(stage: Stage, folder: Path) -> Launch:
    channel = {"enabled": True, "token": stage.chat.token, "allowFrom": ["*"], "connectionPoolSize": 256}
    config = {
        "agents": {"defaults": {"model": f"anthropic/{MODEL}", "provider": "anthropic", "langfuseEnabled": False}},
        "providers": {"anthropic": {"apiKey": stage.model.api_key, "apiBase": stage.model.url}},
        "channels": {"telegram": channel},
    }
    _write(stage.home / ".nanobot/config.json", config)
    env = {"TELEGRAM_URL": stage.chat.url, "TIKTOKEN_CACHE_DIR": str(folder / "tiktoken-cache")}
    return [folder / "nanobot/bin/python", "-c", _NANOBOT, "gateway"], env


def hermes(stage: Stage, folder: Path) -> Launch:
    model_url = f"{stage.model.url}/anthropic"
    config = {
        "model": {"provider": "anthropic", "default": MODEL, "base_url": model_url, "context_length": 200_000},
        "platforms": {"telegram": {"enabled": True, "extra": {"base_url": f"{stage.chat.url}/bot"}}},
        "model_catalog": {"enabled": False},
        "security": {"tirith_enabled": False, "allow_lazy_installs": False},
    }
    _write(stage.home / ".hermes/config.yaml", config)  # JSON is YAML
    env = {
        "ANTHROPIC_BASE_URL": model_url,
        "TELEGRAM_REQUIRE_MENTION": "true",
        "TELEGRAM_HOME_CHANNEL": "1",  # or every new chat is sent a notice
        "GATEWAY_ALLOW_ALL_USERS": "true",
        "HERMES_TELEGRAM_TEXT_BATCH_DELAY_SECONDS": "0.08",  # its minimum
        "HERMES_TELEGRAM_DISABLE_FALLBACK_IPS": "1",
    }
    return [folder / "hermes/bin/hermes", "gateway", "run"], model_env(stage) | stage.chat.env | env


def _write(path: Path, config: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(config))


PEERS = {"AstrBot": astrbot, "nanobot": nanobot, "Hermes": hermes}
