"""Members who keep asking on every platform of a stage, and a tally of what they got."""

import asyncio
import random
from collections import Counter
from contextlib import asynccontextmanager
from dataclasses import dataclass

from tests.loopback.anthropic import answered

GROUPS, DMS = (1, 2, 3), (51, 52, 53)
BLOCKED_WORD = "turnip"


@dataclass(frozen=True)
class Question:
    platform: str
    channel: int
    marker: str


class Traffic:
    """Each chat asks again soon after it is answered. Now and then a member posts a blocked word."""

    def __init__(self, stage, seed, pause=0.05):
        self._stage, self._random, self._pause = stage, random.Random(seed), pause
        self.asked, self.waiting = [], set()
        self._offences = {name: set() for name in stage.chats if name != "slack"}  # Slack's bots cannot delete
        self._seen = dict.fromkeys(stage.chats, 0)
        self._answered = set()

    @asynccontextmanager
    async def flowing(self):
        members = [
            asyncio.create_task(self._converse(platform, channel))
            for platform in self._stage.chats
            for channel in (*GROUPS, *DMS)
        ]
        try:
            yield
        finally:
            for member in members:
                member.cancel()

    def is_answered(self, question):
        calls = self._stage.chats[question.platform].calls
        for call in calls[self._seen[question.platform] :]:
            self._answered.update(Question(question.platform, call.channel, m) for m in answered(call.text or ""))
        self._seen[question.platform] = len(calls)
        return question in self._answered

    async def caught_up(self, seconds):
        """Wait for the answers to what has been asked so far."""
        backlog = list(self.waiting)
        await self._stage.until(lambda: all(map(self.is_answered, backlog)), f"answers to {backlog}", seconds)

    def undeleted(self):
        def deleted(name):
            return {(call.channel, call.message_id) for call in self._stage.chats[name].calls if call.kind == "delete"}

        return sum(len(offences - deleted(name)) for name, offences in self._offences.items())

    def tally(self):
        copies = Counter(
            Question(name, channel, marker)
            for name, chat in self._stage.chats.items()
            for channel in (*GROUPS, *DMS)
            for text in chat.visible(channel)
            for marker in answered(text)
        )
        return {
            name: {
                "asked": len(counts := [copies[question] for question in self.asked if question.platform == name]),
                "lost": counts.count(0),
                "doubled": sum(count > 1 for count in counts),
            }
            for name in self._stage.chats
        } | {"offences": sum(map(len, self._offences.values())), "undeleted": self.undeleted()}

    async def _converse(self, platform, channel):
        chat, is_dm = self._stage.chats[platform], channel in DMS
        while True:
            if not is_dm and platform in self._offences and self._random.random() < 0.2:
                offence = await chat.say(channel, self._random.randrange(1000, 100_000), f"a {BLOCKED_WORD}")
                self._offences[platform].add((channel, offence))
            question = Question(platform, channel, self._stage.marker())
            self.asked.append(question)
            self.waiting.add(question)
            await chat.say(channel, channel + 1, f"hello {question.marker}", dm=is_dm, mention=not is_dm)
            while not self.is_answered(question):
                await asyncio.sleep(0.01)
            self.waiting.discard(question)
            await asyncio.sleep(self._random.uniform(0, 2 * self._pause))
