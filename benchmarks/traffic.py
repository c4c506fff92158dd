"""Members who keep asking on every platform of a stage, moderators who keep acting, and a tally of what they got."""

import asyncio
import itertools
import random
from collections import Counter
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from tests.loopback.anthropic import answered
from tests.loopback.stage import MODERATOR

GROUPS, DMS, COURT = (1, 2, 3), (51, 52, 53), 4
BLOCKED_WORD = "turnip"
ACKNOWLEDGED_WITHIN = 4
APOLOGIES = ("My model is not answering", "I couldn't check my answer")


@dataclass(frozen=True)
class Question:
    platform: str
    channel: int
    marker: str


@dataclass(frozen=True)
class Action:
    """`target` is the id of a deleted message, or the number of a removed member."""

    platform: str
    kind: str
    channel: int | None
    target: object


class Traffic:
    """Each chat asks again soon after it is answered, and now and then a member posts a blocked word.

    In one more channel, a moderator can ban one newcomer after another; on Slack, which has no bans, kick them.
    """

    def __init__(self, stage, seed, pause=0.05):
        self._stage, self._random, self._pause = stage, random.Random(seed), pause
        self.asked, self.waiting = [], set()
        self._due, self._done, self._declined = [], set(), set()
        self._seen = dict.fromkeys(stage.chats, 0)
        self._newcomers = itertools.count(1000)

    @asynccontextmanager
    async def flowing(self, *, with_moderators=False):
        chats = itertools.product(self._stage.chats, (*GROUPS, *DMS))
        moderated = self._stage.chats if with_moderators else ()
        people = [*itertools.starmap(self._converse, chats), *map(self._moderate, moderated)]
        tasks = list(map(asyncio.create_task, people))
        try:
            yield
        finally:
            for task in tasks:
                if not task.cancel():
                    task.result()  # whoever stopped early would leave less to be lost

    async def warmed_up(self, seconds):
        """Wait until a moderator's command has been carried out on each platform."""

        def has_begun():
            return self._stage.chats.keys() == {due.platform for due in self._due if due.kind != "delete"}

        await self._stage.until(has_begun, "a moderator's command", seconds)
        await self.caught_up(seconds)

    async def caught_up(self, seconds):
        """Wait for the answers and the actions that are owed so far."""
        backlog = [owed for owed in (*self.waiting, *self._due) if not self.is_answered(owed)]
        with suppress(AssertionError):
            await self._stage.until(lambda: all(map(self.is_answered, backlog)), seconds=seconds)
        missing = [owed for owed in backlog if not self.is_answered(owed)]
        assert not missing, f"waited {seconds:g} s for {missing}"

    def tally(self):
        return {platform: self._tally(platform) for platform in self._stage.chats}

    def _tally(self, platform):
        visible = self._stage.chats[platform].visible
        copies = Counter((at, marker) for at in (*GROUPS, *DMS) for text in visible(at) for marker in answered(text))
        counts = {asked: copies[asked.channel, asked.marker] for asked in self.asked if asked.platform == platform}
        unanswered = {asked for asked, count in counts.items() if not count}
        actions = [due for due in self._due if due.platform == platform]
        return {
            "asked": len(counts),
            "lost": len(unanswered - self._declined),
            "declined": len(unanswered & self._declined),
            "doubled": sum(count > 1 for count in counts.values()),
            "actions": len(actions),
            "not_applied": sum(not self.is_answered(due) for due in actions),
        }

    def is_answered(self, owed):
        platform, calls = owed.platform, self._stage.chats[owed.platform].calls
        for call in calls[self._seen[platform] :]:
            text = call.text or ""
            self._done.update(Question(platform, call.channel, marker) for marker in answered(text))
            if call.kind == "delete":
                self._done.add(Action(platform, "delete", call.channel, call.message_id))
            elif call.kind in ("ban", "kick"):
                self._done.add(Action(platform, call.kind, None, call.user))
            elif text.startswith(APOLOGIES):
                open_ones = self.waiting - self._done
                self._declined.update(q for q in open_ones if (q.platform, q.channel) == (platform, call.channel))
        self._seen[platform] = len(calls)
        return owed in self._done or owed in self._declined

    async def _see_through(self, owed):
        while not self.is_answered(owed):
            await asyncio.sleep(0.01)
        self.waiting.discard(owed)
        await asyncio.sleep(self._random.uniform(0, 2 * self._pause))

    async def _converse(self, platform, channel):
        chat, is_dm = self._stage.chats[platform], channel in DMS
        while True:
            if not is_dm and self._random.random() < 0.2:
                offence = await chat.say(channel, next(self._newcomers), f"a {BLOCKED_WORD}")
                self._due.append(Action(platform, "delete", channel, offence))
            question = Question(platform, channel, self._stage.marker())
            self.asked.append(question)
            self.waiting.add(question)
            await chat.say(channel, channel + 1, f"hello {question.marker}", dm=is_dm, mention=not is_dm)
            await self._see_through(question)

    async def _moderate(self, platform):
        """Telegram keeps a command for the bot. Elsewhere one counts from when the bot acknowledges it."""
        chat, kind = self._stage.chats[platform], "kick" if platform == "slack" else "ban"
        while True:
            await chat.ready(None)
            member, before = next(self._newcomers), chat.acknowledged
            await chat.say(COURT, member, f"I am number {member}")
            with suppress(AssertionError):  # the bot was down
                await chat.command(COURT, MODERATOR, kind, member=member)
                await self._stage.until(
                    lambda before=before: platform == "telegram" or chat.acknowledged > before, "", ACKNOWLEDGED_WITHIN
                )
                self._due.append(order := Action(platform, kind, None, member))
                await self._see_through(order)
