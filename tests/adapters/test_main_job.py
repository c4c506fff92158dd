"""What the bot is for, on each platform, through the real SDKs."""

import pytest

from tests.loopback.stage import MODERATOR


async def test_answers_once_when_addressed_and_keeps_places_apart_across_a_restart(stage):
    await stage.start()
    assert await stage.say(1, 3, "just chatting among ourselves") == []
    in_group, in_dm = await stage.ask(1, 2), await stage.ask(50, 2, "my cat is called Biscotti", dm=True)
    assert (stage.copies(1, in_group), stage.copies(50, in_dm)) == (1, 1)
    assert len(stage.prompts()) == 2

    await stage.start()
    await stage.ask(50, 2, dm=True)
    assert "Biscotti" in stage.prompts()[-1]
    for channel, user, dm in ((51, 3, True), (1, 2, False)):
        await stage.ask(channel, user, dm=dm)
        assert "Biscotti" not in stage.prompts()[-1]


async def test_settings_are_per_channel_and_for_moderators(stage):
    await stage.start()
    await stage.command(1, 2, "config set", key="moderation.blocked_words", value="quagmire")
    await stage.command(2, MODERATOR, "config set", key="moderation.blocked_words", value="quagmire")
    stage.model.respond = lambda request: "What a quagmire."
    assert await stage.say(1, 3, "hello", mention=True) == ["What a quagmire."]
    assert "quagmire" not in "".join(await stage.say(2, 3, "hello", mention=True))


@pytest.mark.platforms("telegram")
async def test_a_question_outlives_a_killed_process(stage):
    await stage.spawn()
    stage.model.latency, marker = 60, stage.marker()
    await stage.chat.say(1, 2, marker, mention=True)
    await stage.until(lambda: stage.model.requests)
    await stage.stop()
    stage.model.latency = 0
    await stage.start()
    assert stage.copies(1, marker) == 1
