"""An adapter for each platform whose token is set. An SDK is imported only then."""

from __future__ import annotations

from townhall.runtime.adapter import Adapter
from townhall.runtime.config import Config
from townhall.runtime.errors import SetupError
from townhall.runtime.secrets import Secrets


def configured_adapters(config: Config, secrets: Secrets) -> list[Adapter]:
    adapters: list[Adapter] = []
    if token := secrets.get("DISCORD_BOT_TOKEN"):
        from townhall.adapters.discord.adapter import DiscordAdapter

        adapters.append(DiscordAdapter(token, config.discord.api_url, config.discord.gateway_url))
    token, app_token = secrets.get("SLACK_BOT_TOKEN"), secrets.get("SLACK_APP_TOKEN")
    if bool(token) != bool(app_token):
        raise SetupError("Slack needs both SLACK_BOT_TOKEN (xoxb-…) and SLACK_APP_TOKEN (xapp-…).")
    if token:
        from townhall.adapters.slack.adapter import SlackAdapter

        adapters.append(SlackAdapter(token, app_token, config.slack.api_url, secrets.get("SLACK_ADMIN_TOKEN")))
    if token := secrets.get("TELEGRAM_BOT_TOKEN"):
        from townhall.adapters.telegram.adapter import TelegramAdapter

        adapters.append(TelegramAdapter(token, config.telegram.api_url))
    return adapters
