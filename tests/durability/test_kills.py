import asyncio

import pytest

from benchmarks.faults import kill_round
from tests.loopback.stage import FAKES, open_stage


async def test_random_kills_lose_nothing(tmp_path):
    async with open_stage(tmp_path, *FAKES) as stage:
        report = await kill_round(stage, count=2, seed=1)
    assert all(report[platform]["asked"] >= 6 and report[platform]["lost"] == 0 for platform in FAKES), report
    assert (report["discord"]["doubled"], report["slack"]["doubled"], report["undeleted"]) == (0, 0, 0), report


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
