import asyncio

import pytest

from benchmarks.faults import broken_promises, kill_round
from tests.loopback.stage import FAKES, open_stage
from townhall.runtime.store import inbox


async def test_random_kills_lose_nothing(tmp_path):
    async with open_stage(tmp_path, *FAKES) as stage:
        report = await kill_round(stage, count=2, seed=1)
    assert all(report[name]["asked"] >= 6 and report[name]["actions"] >= 2 for name in FAKES), report
    assert broken_promises(report) == [], report


@pytest.mark.platforms("discord", "slack")
async def test_a_command_is_acknowledged_only_once_it_is_committed(stage, monkeypatch):
    accept, acknowledged = inbox.accept, []

    async def slowly(*arguments):
        await asyncio.sleep(0.1)
        acknowledged.append(stage.chat.acknowledged)
        return await accept(*arguments)

    await stage.start()
    monkeypatch.setattr(inbox, "accept", slowly)
    await stage.chat.command(1, 2, "spend")
    await stage.until(lambda: stage.calls("ephemeral"))
    assert (acknowledged, stage.chat.acknowledged) == ([0], 1)


@pytest.mark.platforms("telegram")
async def test_sigterm_finishes_the_reply_in_hand(stage):
    await stage.spawn()
    stage.model.latency = 0.5
    marker = stage.marker()
    await stage.chat.say(50, 2, marker, dm=True)
    await stage.until(lambda: stage.model.requests)
    stage.process.terminate()
    assert await asyncio.wait_for(stage.process.wait(), 60) == 0
    assert stage.copies(50, marker) == 1
    assert stage.chat.token not in stage.log
