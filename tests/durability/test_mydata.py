import json

from townhall.runtime import Plugin

diary = Plugin("diary")


@diary.command()
async def jot(ctx, text: str) -> None:
    """Keep a line."""
    await ctx.store.of(ctx.member).set("line", text)


async def leave_traces(chat):
    await chat.start(diary, env={"SOME_TOKEN": "hunter2hunter2"})
    await chat.say(chat.bo, "a bystander's remark")
    await chat.say(chat.ana, "quokka in the channel hunter2hunter2")
    chat.model.will_say("A reply about quokka.")
    await chat.say(chat.ana, "@bot tell me more")
    await chat.say(chat.ana, "quokka in private", chat.dm(chat.ana))
    await chat.say(chat.ana, "/jot quokka in a plugin")
    await chat.say(chat.ana, "/remind in 2h feed the quokka")
    chat.model.will_call("remember", fact="Ana has a quokka")
    await chat.say(chat.ana, "remember my pet", chat.dm(chat.ana))
    await chat.say(chat.mod, "/warn @ana a reason on record")


async def test_an_export_is_private_whole_and_only_ones_own(chat):
    await leave_traces(chat)
    await chat.say(chat.ana, "/mydata export")
    part = chat.platform.posted[-1].part
    exported = json.loads(part.files[0].data)
    assert part.only_for == chat.ana.id
    holders = {name for name, value in exported.items() if "quokka" in json.dumps(value)}
    assert holders >= {"messages", "conversations", "plugin_data", "scheduled", "memories"}
    assert b"bystander" not in part.files[0].data
    assert b"hunter2" not in part.files[0].data


async def test_erasing_leaves_no_byte_of_a_members_words_but_keeps_cases(chat):
    await leave_traces(chat)
    chat.model.will_call("recall", query="quokka")
    await chat.say(chat.bo, "@bot what was the animal?")
    await chat.say(chat.ana, "/mydata delete")
    assert await chat.press(chat.bo, "Erase my data") == ["That button is for the member who asked."]
    assert "erased" in (await chat.press(chat.ana, "Erase my data"))[0]
    rows = await chat.runtime.db.read("SELECT content FROM turns WHERE asker <> 'test:bo'")
    assert "quokka" not in str(rows)
    await chat.say(chat.bo, "/new")
    await chat.runtime.db.scrub()
    on_disk = b"".join(path.read_bytes() for path in chat.runtime.config.data_dir.glob("townhall.db*"))
    assert (b"quokka" in on_disk, b"bystander" in on_disk) == (False, True)
    assert "a reason on record" in (await chat.say(chat.mod, "/cases @ana"))[0]


async def test_erasing_does_not_reset_a_spending_cap(chat):
    config = {"limits.member_daily_usd": 1e-9}
    await chat.start(config=config)
    assert await chat.say(chat.ana, "@bot hello") == ["OK."]
    await chat.say(chat.ana, "/mydata delete")
    await chat.press(chat.ana, "Erase my data")
    await chat.start(config=config)
    assert await chat.say(chat.ana, "@bot hello") != ["OK."]
