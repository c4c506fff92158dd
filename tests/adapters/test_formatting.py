import pytest

from townhall.runtime import Outgoing


async def post(stage, text):
    return await stage.after(stage.runtime.outbox.post(stage.chat.place(1), Outgoing(text)))


async def test_long_markdown_arrives_whole_and_pings_nobody(stage):
    await stage.start()
    code = "\n".join(f"row{n:04} = a < b and c & d  # 🎉" for n in range(300))
    pings = "@everyone <!channel> <@&100000000000000001>"
    stage.model.respond = lambda request: f"**Look** {pings} at 1 < 2:\n\n```python\n{code}\n```\n\nfinis"
    await stage.say(50, 2, "hello", dm=True)
    shown = "\n".join(stage.chat.visible(50))
    assert shown.endswith("finis") and all(shown.count(f"row{n:04}") == 1 for n in range(300))

    sent = await stage.runtime.outbox.post(stage.chat.place(1), Outgoing("draft"))
    await stage.after(stage.runtime.outbox.revise(sent, Outgoing(pings + "🎉" * 3000)))
    assert "".join(stage.chat.visible(1)).count("🎉") == 3000


@pytest.mark.platforms("telegram")
async def test_telegram_shows_text_as_written_and_falls_back_to_plain(stage):
    await stage.start()
    text = "Open <file> with a * at https://example.org/_a_"
    assert await post(stage, text) == [text]
    stage.chat.fail_next("send", 400, code="can't parse entities")
    assert await post(stage, "**bold** <b>") == ["bold <b>"]
    assert "parse_mode" not in stage.calls("send")[-1].raw


@pytest.mark.platforms("slack")
async def test_slack_gets_mrkdwn(stage):
    await stage.start()
    [shown] = await post(stage, "## Plan\n\n**now** see [docs](https://example.org) `**raw**`")
    assert shown == "*Plan*\n\n*now* see <https://example.org|docs> `**raw**`"
