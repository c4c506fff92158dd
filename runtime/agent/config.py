"""The config file's [agent]."""

from __future__ import annotations

from pydantic import Field

from townhall.runtime.section import Section


class AgentConfig(Section):
    context_tokens: int = Field(24_000, ge=1000, description="The most that one request may hold.")
    max_tokens: int = Field(4096, ge=1, description="The longest answer that one model call may write.")
    max_steps: int = Field(12, ge=1, description="The most model calls in one run.")
    timeout: float = Field(600, gt=0, description="The seconds that one run may take.")
