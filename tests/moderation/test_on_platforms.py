"""Moderation through the real SDKs."""

import pytest

from tests.loopback.stage import MODERATOR
from townhall.plugins.moderation import incidents
from townhall.runtime.plugin.context import Origin

RAIDERS = range(1000, 1300)


async def test_a_raid_of_300_is_one_incident_while_questions_are_answered(stage):
    await stage.start()
    await stage.ask(9, MODERATOR, dm=True)  # on Telegram, a bot cannot write first
    question, before = stage.marker(), len(stage.calls("send"))
    for user in RAIDERS:
        await stage.chat.say(1, user, f"Claim your {user} free coins now, before they are gone!")
        if user == 1150:
            await stage.chat.say(1, 2, f"what is going on? {question}", mention=True)
    await stage.settle()
    assert stage.copies(1, question) == 1
    [alert] = [call.text for call in stage.calls("send")[before:] if question not in call.text]
    assert "Raid 1" in alert

    ctx = stage.runtime.plugins.context("moderation", Origin(stage.chat.place(1), stage.member(MODERATOR)))
    assert {suspect.member for suspect in await incidents.suspects(ctx, 1)} == set(map(stage.member, RAIDERS))
    if stage.platform == "slack":
        assert "doesn't let me ban" in alert
        return
    await incidents.decide(ctx, 1, "remove")
    await stage.until(lambda: any("Banned: 300" in call.text for call in stage.calls("edit")), "the removal")
    assert len(stage.calls("ban")) == 300


async def test_a_warning_is_told_logged_and_listed(stage):
    await stage.start()
    await stage.say(1, 5, "hello all")
    assert "Only moderators" in await stage.command(1, 2, "warn", member=5, reason="forged")
    said = await stage.command(1, MODERATOR, "warn", member=5, reason="off-topic")
    assert "Case 1: warned" in said and "That is warning 1" in said
    listing = await stage.command(1, MODERATOR, "cases", member=5)
    assert "off-topic" in listing and "forged" not in listing


@pytest.mark.platforms("discord", "telegram")
@pytest.mark.parametrize("kind", ["mute", "ban"])
async def test_a_refusal_is_not_reported_as_done(stage, kind):
    await stage.start()
    await stage.say(1, 5, "hello all")
    stage.chat.fail_next(kind, 403)
    assert "That didn't work" in await stage.command(1, MODERATOR, kind, member=5, duration="1h")
    assert "has no cases" in await stage.command(1, MODERATOR, "cases", member=5)
    assert " until " in await stage.command(1, MODERATOR, kind, member=5, duration="1h")
    assert len(stage.calls(kind)) == 1


@pytest.mark.platforms("slack")
async def test_slack_says_what_it_cannot_do_and_passes_findings_on(stage):
    await stage.start(config={"plugins.moderation.blocked_words": ["turnip"]})
    for name in ("mute", "kick", "ban"):
        assert f"Slack doesn't let me {name}" in await stage.command(1, MODERATOR, name, member=5)
    [card] = await stage.say(1, 5, "a turnip")
    assert "not deleted" in card
