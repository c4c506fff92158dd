"""Turn the config and the keys at hand into providers and roles."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from townhall.runtime.config import Config
from townhall.runtime.models.budget import Budget
from townhall.runtime.models.local.provider import CHAT_MODEL, CLASSIFIER, LocalProvider
from townhall.runtime.models.prices import Prices
from townhall.runtime.models.provider import Provider
from townhall.runtime.models.service import Models
from townhall.runtime.secrets import Secrets


def roles_for(config: Config, secrets: Secrets) -> dict[str, Sequence[str]]:
    defaults = {"chat": CHAT_MODEL, "classifier": CLASSIFIER}
    if secrets.get("ANTHROPIC_API_KEY"):
        defaults |= {"chat": "anthropic/claude-sonnet-5-6", "cheap": "anthropic/claude-haiku-5-5"}
    roles: dict[str, Sequence[str]] = {role: (model,) for role, model in defaults.items()}
    roles |= config.models
    roles.setdefault("cheap", roles["chat"])
    return roles


def build_models(config: Config, secrets: Secrets, budget: Budget, extra: Mapping[str, Provider]) -> Models:
    providers: dict[str, Provider] = {"local": LocalProvider(), **extra}
    if key := secrets.get("ANTHROPIC_API_KEY"):
        from townhall.runtime.models.anthropic import AnthropicProvider

        providers["anthropic"] = AnthropicProvider(key, secrets.get("ANTHROPIC_BASE_URL") or None)
    return Models(roles_for(config, secrets), providers, Prices(config.prices), budget)
