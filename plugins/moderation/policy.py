"""Turn findings into actions."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from townhall.plugins.moderation.base import Ctx
from townhall.plugins.moderation.detect.finding import Finding
from townhall.runtime import Delete, Message, PlatformError

log = logging.getLogger(__name__)


async def handle(ctx: Ctx, message: Message, findings: Sequence[Finding]) -> bool:
    """Whether the message is to be treated as removed."""
    if not (broken := [finding for finding in findings if finding.kind == "rule"]):
        return False
    await ctx.log.forget(message.id)
    try:
        await ctx.platform.act(Delete((message.id,), broken[0].reason))
    except PlatformError as error:
        log.warning("A message that breaks a rule stays in %s: %s", ctx.place.key, error)
    return True
