"""Delete what has been kept long enough."""

from __future__ import annotations

from townhall.runtime.store import ledger, turns
from townhall.runtime.store.database import Database, sql

DAY = 86400
BATCH = 500
LEDGER_DAYS = 400
REDELIVERY_DAYS = 2
MONTH_DAYS = 31


async def sweep(db: Database, now: float, retention_days: float) -> None:
    cutoff = now - retention_days * DAY
    forgotten = min(cutoff, now - REDELIVERY_DAYS * DAY)
    for table, old, before in (
        ("messages", "time < ?", cutoff),
        ("inbox", "event IS NULL AND received < ?", forgotten),
        ("outbox", "item IS NULL AND created < ?", forgotten),
        ("ledger", "time < ?", now - LEDGER_DAYS * DAY),
    ):
        # In batches, so that replies are not kept waiting.
        delete = f"DELETE FROM {table} WHERE id IN (SELECT id FROM {table} WHERE {old} LIMIT {BATCH}) RETURNING id"
        while len((await db.write(sql(delete, before)))[0]) == BATCH:
            pass
    # An erased member's spending counts against their cap until its month is over.
    erased = await db.read("SELECT member, time FROM erasures WHERE time < ?", min(cutoff, now - MONTH_DAYS * DAY))
    await db.write(
        *(ledger.anonymize(*erasure) for erasure in erased),
        *(sql("DELETE FROM erasures WHERE member = ? AND time = ?", *erasure) for erasure in erased),
        *turns.expire(cutoff),
        sql("DELETE FROM items WHERE expires < ?", now),
    )
