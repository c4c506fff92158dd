"""A real cluster on the loopback servers: break it and count what was lost, or measure how it scales.

uv run python -m benchmarks.cluster faults --count 20
uv run python -m benchmarks.cluster scale --count 30     # seconds for each size
"""

import argparse
import asyncio
import itertools
import json
import os
import random
import signal
import sys
import tempfile
import time
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.traffic import Question, Traffic
from tests.cluster.server import running_server
from tests.loopback.anthropic import answered
from tests.loopback.stage import FAKES, open_stage
from townhall.runtime.store.choice import URL

PATIENCE = 120
RUNS_EACH, CHATS = 8, 72
LEADS, STARTS_OVER = "now leads on", "Starting over"


class Process:
    def __init__(self, cluster, role, name):
        self._cluster, self.role, self._log = cluster, role, cluster.stage.home / f"{name}.log"

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    @property
    def is_leading(self):
        return self.log.rfind(LEADS) > self.log.rfind(STARTS_OVER)

    async def start(self):
        stage = self._cluster.stage
        env = {name: value for name, value in os.environ.items() if not name.endswith(("_TOKEN", "_KEY"))}
        env |= stage._env({URL: self._cluster.url})
        with self._log.open("wb") as log:
            self.process = await asyncio.create_subprocess_exec(
                Path(sys.executable).with_name("townhall"), self.role, cwd=stage.home, env=env, stdout=log, stderr=log
            )

    async def started(self):
        await self._cluster.stage.until(lambda: "Townhall is " in self.log, f"{self._log.stem} to start", PATIENCE)

    async def end(self, how=signal.SIGKILL):
        with suppress(ProcessLookupError):
            self.process.send_signal(how)
        await self.process.wait()


class Cluster:
    def __init__(self, stage, server, receivers, workers):
        self.stage, self.server, self.url = stage, server, server.new_database()
        self.receivers = [Process(self, "run", f"receiver-{n}") for n in range(receivers)]
        self.workers = [Process(self, "worker", f"worker-{n}") for n in range(workers)]
        self.slowest_takeover = 0.0

    async def leader(self):
        return await self.stage.until(lambda: next((r for r in self.receivers if r.is_leading), None), "a leader")

    async def kill(self, victim, how=signal.SIGKILL):
        async with self._timing_takeover(victim):
            await victim.end(how)
        await victim.start()

    async def terminate(self, victim):
        await self.kill(victim, signal.SIGTERM)

    async def pause(self, victim, seconds=11):
        """For long enough that the others take its work, and then it wakes."""
        victim.process.send_signal(signal.SIGSTOP)
        wakes = asyncio.create_task(asyncio.sleep(seconds))
        async with self._timing_takeover(victim):
            pass
        await wakes
        victim.process.send_signal(signal.SIGCONT)

    async def restart_postgres(self):
        await asyncio.to_thread(self.server.stop)
        await asyncio.to_thread(self.server.start)

    @asynccontextmanager
    async def _timing_takeover(self, victim):
        led, since = victim.is_leading, time.monotonic()
        others = [receiver for receiver in self.receivers if receiver is not victim]
        yield
        if led:
            await self.stage.until(lambda: any(other.is_leading for other in others), "a takeover")
            self.slowest_takeover = max(self.slowest_takeover, time.monotonic() - since)


@asynccontextmanager
async def open_cluster(home, server, platforms, *, receivers=2, workers=3, config=None):
    async with open_stage(home, *platforms) as stage:
        stage.write_config(config)
        cluster = Cluster(stage, server, receivers, workers)
        everyone = (*cluster.receivers, *cluster.workers)
        await asyncio.gather(*(process.start() for process in everyone))
        try:
            await asyncio.gather(*(process.started() for process in everyone))
            await stage._connected()
            yield cluster
        except AssertionError:
            print(*(process.log[-3000:] for process in everyone), sep="\n-----\n")
            raise
        finally:
            await asyncio.gather(*(process.end() for process in everyone))


class Eager(Traffic):
    """Each chat has three questions open at a time, so that an order can be broken."""

    async def _converse(self, platform, channel):
        chat, is_dm = self._stage.chats[platform], channel > 50
        while True:
            questions = [Question(platform, channel, self._stage.marker()) for _ in range(3)]
            for question in questions:
                self.asked.append(question)
                self.waiting.add(question)
                await chat.say(channel, channel + 1, f"hello {question.marker}", dm=is_dm, mention=not is_dm)
            while not all(map(self.is_answered, questions)):
                await asyncio.sleep(0.02)
            self.waiting.difference_update(questions)
            await asyncio.sleep(self._random.uniform(0, 2 * self._pause))

    def out_of_order(self):
        """How many chats got their answers in another order than they asked."""
        orders = (
            list(
                dict.fromkeys(marker for text in self._stage.chats[name].visible(channel) for marker in answered(text))
            )
            for name, channel in {(question.platform, question.channel) for question in self.asked}
        )
        return sum(order != sorted(order) for order in orders)


async def endure(cluster, faults, seed=1):
    """Await each of `faults` under traffic, and let the backlog clear after it."""
    traffic, slowest = Eager(cluster.stage, seed, pause=0.5), 0.0
    cluster.stage.model.latency = 0.3
    async with traffic.flowing():
        for fault in faults:
            await asyncio.sleep(0.7)
            began = time.monotonic()
            await fault()
            await traffic.caught_up(PATIENCE)
            slowest = max(slowest, time.monotonic() - began)
            cluster.stage.model.requests.clear()
    await traffic.caught_up(PATIENCE)
    return {name: traffic.tally()[name] for name in cluster.stage.chats} | {
        "chats_out_of_order": traffic.out_of_order(),
        "slowest_takeover_s": round(cluster.slowest_takeover, 1),
        "slowest_recovery_s": round(slowest, 1),
    }


async def faults(home, server, count, seed):
    chance = random.Random(seed)
    async with open_cluster(home, server, FAKES, config={"chat.queue": "followup"}) as cluster:

        def of(how, role):
            async def fault():
                await how(await cluster.leader() if role == "receiver" else chance.choice(cluster.workers))
                await asyncio.gather(*(process.started() for process in (*cluster.receivers, *cluster.workers)))

            return fault

        ways = (cluster.kill, cluster.pause, cluster.terminate)
        kinds = [*(of(how, role) for how in ways for role in ("worker", "receiver")), cluster.restart_postgres]
        return {"faults": count, **await endure(cluster, itertools.islice(itertools.cycle(kinds), count), seed)}


def cpu_seconds(pids):
    """Of these processes and their children, ended ones included."""
    processes = [each for pid in pids for each in (psutil.Process(pid), *psutil.Process(pid).children())]
    return sum(sum(process.cpu_times()[:4]) for process in processes)


async def throughput(home, server, workers, seconds):
    """`CHATS` DMs on Telegram, each a space of its own, ask again as soon as they are answered."""
    config = {"limits.concurrent_runs": RUNS_EACH, "plugins.moderation.check_replies": False}
    async with open_cluster(home, server, ["telegram"], receivers=1, workers=workers, config=config) as cluster:
        stage, replies = cluster.stage, itertools.count()
        stage.model.latency, traffic = 1.0, Traffic(stage, 0)

        async def converse(channel):
            while True:
                question = Question("telegram", channel, stage.marker())
                await stage.chat.say(channel, channel + 1, f"hello {question.marker}", dm=True)
                while not traffic.is_answered(question):
                    await asyncio.sleep(0.05)
                next(replies)

        def used():
            parts = {"workers": cluster.workers, "receiver": cluster.receivers}
            pids = {name: [each.process.pid for each in part] for name, part in parts.items()}
            return {name: cpu_seconds(each) for name, each in (pids | {"database": [server.pid]}).items()}

        members = [asyncio.create_task(converse(100 + 2 * n)) for n in range(CHATS)]
        await asyncio.sleep(10)
        before, first = used(), next(replies)
        await asyncio.sleep(seconds)
        after, count = used(), next(replies) - first - 1
        for member in members:
            member.cancel()
        return {
            "replies_per_s": round(count / seconds, 1),
            "cpu_ms_per_reply": {name: round(1000 * (after[name] - before[name]) / count, 1) for name in after},
            "worker_rss_mib": round(psutil.Process(cluster.workers[0].process.pid).memory_info().rss / 2**20),
        }


async def scale(home, server, seconds, seed):
    one, three = [await throughput(home, server, workers, seconds) for workers in (1, 3)]
    return {"one": one, "three": three, "ratio": round(three["replies_per_s"] / one["replies_per_s"], 2)}


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenario", choices=["faults", "scale"])
    parser.add_argument("--count", type=int, required=True)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, running_server(durable=True) as server:
        scenario = faults if args.scenario == "faults" else scale
        print(json.dumps(await scenario(Path(home), server, args.count, args.seed)))


if __name__ == "__main__":
    asyncio.run(main())
