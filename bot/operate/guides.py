"""Where each token is found."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Guide:
    variables: tuple[str, ...]
    steps: tuple[str, ...]
    then: str = ""
    """What to do with the invite link."""


PLATFORMS = {
    "discord": Guide(
        ("DISCORD_BOT_TOKEN",),
        (
            "Open https://discord.com/developers/applications and press New Application.",
            "Under Bot, switch on Server Members Intent and Message Content Intent, and save.",
            "On the same page, press Reset Token and copy it.",
        ),
        "Add the bot to your server, then drag its role above your members' in Server Settings > Roles:",
    ),
    "slack": Guide(
        ("SLACK_APP_TOKEN", "SLACK_BOT_TOKEN"),
        (
            "Open https://api.slack.com/apps, press Create New App, choose From a manifest, and paste the above.",
            "Under Basic Information > App-Level Tokens, generate one with connections:write, and copy it (xapp-…).",
            "Under Install App, install it to the workspace, and copy the Bot User OAuth Token (xoxb-…).",
        ),
    ),
    "telegram": Guide(
        ("TELEGRAM_BOT_TOKEN",),
        ("Open https://t.me/BotFather and send /newbot.", "Choose a name, and copy the token that it answers with."),
        "Add the bot to your group as an admin, so that it hears every message:",
    ),
}
STARTS = {"SLACK_APP_TOKEN": "xapp-", "SLACK_BOT_TOKEN": "xoxb-"}
MODEL = Guide(
    ("ANTHROPIC_API_KEY",),
    (
        "Open https://platform.claude.com/settings/keys, press Create Key, and copy it.",
        "Or leave it empty: a small local model then answers, free of charge and not very well.",
    ),
)
