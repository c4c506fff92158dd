"""What each model call cost, and who asked for it."""

from __future__ import annotations

from townhall.runtime.models.types import Payer, Usage
from townhall.runtime.store.database import Database, Row, Statement, sql


async def open_entry(db: Database, payer: Payer, model: str, usd: float, now: float) -> int:
    [[(entry,)]] = await db.write(
        sql(
            "INSERT INTO ledger (time, space, member, purpose, model, usd) VALUES (?, ?, ?, ?, ?, ?) RETURNING id",
            *(now, payer.space, payer.member, payer.purpose, model, usd),
        )
    )
    return int(entry)


def settle(entry: int, usage: Usage, usd: float) -> Statement:
    return sql(
        "UPDATE ledger SET input_tokens = ?, output_tokens = ?, usd = ? WHERE id = ?",
        *(usage.prompt_tokens, usage.output_tokens, usd, entry),
    )


async def totals(db: Database, since: float) -> list[Row]:
    """Space, member and dollars."""
    return await db.read("SELECT space, member, sum(usd) FROM ledger WHERE time >= ? GROUP BY space, member", since)
