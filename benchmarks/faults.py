"""Kill, starve and flood a real bot process on the loopback servers, and count what was lost.

uv run python -m benchmarks.faults kills --count 200
uv run python -m benchmarks.faults soak --count 30     # minutes
uv run python -m benchmarks.faults flood --count 100000
"""

import argparse
import asyncio
import itertools
import json
import random
import tempfile
import time
from collections import Counter
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.traffic import BLOCKED_WORD, Traffic
from tests.loopback.stage import FAKES, open_stage

CONFIG = {"plugins.moderation.blocked_words": [BLOCKED_WORD], "agent.context_tokens": 4000}
PATIENCE = 120
ROUND = 8
TASK_COUNTER = """
import asyncio, pathlib
from townhall.runtime import Plugin
plugin = Plugin("task_counter")

@plugin.listener
async def count(ctx) -> None:
    while True:
        pathlib.Path("tasks").write_text(str(len(asyncio.all_tasks())))
        await asyncio.sleep(1)
"""


@asynccontextmanager
async def staged(*platforms):
    with tempfile.TemporaryDirectory() as home:
        async with open_stage(Path(home), *platforms) as stage:
            try:
                yield stage
            except AssertionError:
                print(stage.log[-5000:])
                raise


async def finish(stage, traffic):
    with suppress(AssertionError):  # the tally reports what is missing
        await traffic.caught_up(PATIENCE)
        await stage.until(lambda: not traffic.undeleted(), "deletions", PATIENCE)
    return traffic.tally()


async def kill_round(stage, count, seed):
    """SIGKILL at random moments under traffic."""
    chance, traffic, slowest = random.Random(seed), Traffic(stage, seed), 0.0
    await stage.spawn(config=CONFIG)
    async with traffic.flowing():
        await asyncio.sleep(0.1)
        await traffic.caught_up(PATIENCE)
        for _ in range(count):
            stage.model.latency = chance.choice((0, 0, 0.02, 0.1))
            await asyncio.sleep(chance.uniform(0, 0.5))
            await stage.stop()
            restarted = time.monotonic()
            await stage.spawn(config=CONFIG)
            # A message that three kills in a row interrupt is set aside by design, so the backlog may clear first.
            await traffic.caught_up(PATIENCE)
            slowest = max(slowest, time.monotonic() - restarted)
    return {"kills": count, "slowest_recovery_s": round(slowest, 1), **await finish(stage, traffic)}


async def kills(count, seed):
    """In rounds on each platform in turn. Each has new data, or the bot would rightly back off as in a crash loop."""
    totals, slowest = {}, 0.0
    for done, platform in zip(range(0, count, ROUND), itertools.cycle(FAKES)):
        async with staged(platform) as stage:
            report = await kill_round(stage, min(ROUND, count - done), seed + done)
        slowest = max(slowest, report.pop("slowest_recovery_s"))
        totals.setdefault(platform, Counter()).update(report.pop(platform) | report)
    return {"slowest_recovery_s": slowest, **totals}


def footprint(stage):
    process = psutil.Process(stage.process.pid)
    return {"rss_mib": round(process.memory_info().rss / 2**20), "files": process.num_fds()}


async def soak(stage, count, seed):
    """Traffic for `count` minutes, with a fault about every two seconds."""
    chance, traffic, samples = random.Random(seed), Traffic(stage, seed, pause=4), []
    sockets = [chat for chat in stage.chats.values() if hasattr(chat, "drop_connection")]
    (stage.home / "counter.py").write_text(TASK_COUNTER)
    await stage.spawn(config=CONFIG | {"plugin_files": ["counter.py"]})
    stage.model.latency = 0.2
    async with traffic.flowing():
        for minute in range(1, count + 1):
            ends = time.monotonic() + 60
            while time.monotonic() < ends:
                await asyncio.sleep(chance.uniform(0, 4))
                chat, roll = chance.choice(list(stage.chats.values())), chance.random()
                if roll < 0.03:
                    await chance.choice(sockets).drop_connection()
                elif roll < 0.1:
                    stage.model.fail_next(chance.choice((429, 500, 529)), retry_after=1)
                else:
                    chat.fail_next("send", chance.choice((429, 500)), retry_after=1)
            stage.model.requests.clear()  # the fake would otherwise keep every conversation many times over
            samples.append({"minute": minute, **footprint(stage), "tasks": (stage.home / "tasks").read_text()})
    return {"samples": samples, **await finish(stage, traffic)}


async def flood(stage, count, seed):
    """`count` messages into one group, as fast as the bot takes them, while a DM asks after each thousand."""
    chance, samples, slowest = random.Random(seed), [], 0.0
    await stage.spawn(config=CONFIG)
    started = time.monotonic()
    for sent in range(1, count + 1):
        await stage.chat.say(1, chance.randrange(1000, 6000), f"line {sent} says {chance.getrandbits(64):x}")
        if sent % 1000 == 0:
            asked = time.monotonic()
            await stage.ask(50, 2, dm=True)
            slowest = max(slowest, time.monotonic() - asked)
        if sent % (count // 10) == 0:
            samples.append({"messages": sent, **footprint(stage)})
    return {"seconds": round(time.monotonic() - started), "slowest_answer_s": round(slowest, 1), "samples": samples}


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenario", choices=["kills", "soak", "flood"])
    parser.add_argument("--count", type=int, required=True)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    if args.scenario == "kills":
        report = await kills(args.count, args.seed)
    else:
        scenario, platforms = (soak, FAKES) if args.scenario == "soak" else (flood, ["telegram"])
        async with staged(*platforms) as stage:
            report = await scenario(stage, args.count, args.seed)
    print(json.dumps(report))


if __name__ == "__main__":
    asyncio.run(main())
