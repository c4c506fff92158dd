"""`townhall run` in a cluster. Whichever has a platform's lock receives and sends; the others stand by."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from townhall.bot.cluster.member import ClusterMember
from townhall.bot.http import serving
from townhall.bot.intake import Intake
from townhall.runtime.adapter import Adapter
from townhall.runtime.cluster.holds import call_for
from townhall.runtime.runtime import Runtime
from townhall.runtime.store.inbox import Received
from townhall.runtime.store.postgres import PostgresDatabase

log = logging.getLogger(__name__)


class Forwarder(Intake):
    """Commits events, and leaves them to the workers."""

    def __init__(self, runtime: Runtime, db: PostgresDatabase) -> None:
        super().__init__(runtime)
        self._db = db
        self._spaces: set[str] = set()

    def _route(self, received: Received) -> None:
        if not self._spaces:
            asyncio.get_running_loop().call_soon(self._call)
        self._spaces.add(received.event.place.space_key)

    def _call(self) -> None:
        call_for(self._db, self._spaces)
        self._spaces.clear()


class Receiver(ClusterMember):
    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        async with self.running(), serving(self.runtime):
            log.info("Townhall is ready to receive. Replies come from `townhall worker`: start at least one.")
            yield

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self.dispatcher = Forwarder(self.runtime, self.db)
        async with self._joined():
            self.connections = [self._keep(self._lead(adapter)) for adapter in self.runtime.adapters.values()]
            try:
                yield
            finally:
                for connection in self.connections:
                    connection.cancel()

    async def _lead(self, adapter: Adapter) -> None:
        unconnected, adapter.problem = adapter.problem, "standing by, as another process is connected"
        await self.db.lock(f"platform {adapter.platform}")
        adapter.problem = unconnected
        log.info("This process now receives and sends on %s", adapter.platform)
        if not self.dispatcher.access.claim_code:
            self.dispatcher.access.offer_ownership()
        sending = self._keep(self.relay.serve(adapter.platform))
        try:
            await self._connect(adapter)
        finally:
            sending.cancel()
