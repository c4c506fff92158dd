"""What this folder adds to the public API."""

from townhall.runtime.agent.events import AgentEnd
from townhall.runtime.agent.run import RunResult

__all__ = [
    "AgentEnd",
    "RunResult",
]
