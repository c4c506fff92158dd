"""What this folder adds to the public API."""

from townhall.runtime.agent.client import AgentClient
from townhall.runtime.agent.events import (
    Addition,
    AfterToolCall,
    AgentEnd,
    AgentStart,
    BeforeToolCall,
    Compaction,
    LlmInput,
    LlmOutput,
)
from townhall.runtime.agent.run import Run, RunOptions, RunResult
from townhall.runtime.agent.stream import (
    BlockReply,
    BlocksWithdrawn,
    CompactionEnded,
    CompactionStarted,
    MessageStarted,
    PartialReply,
    ReasoningEnded,
    ReasoningStreamed,
    RunEnded,
    RunEvent,
    RunStarted,
    ToolEnded,
    ToolStarted,
    ToolUpdated,
)

__all__ = [
    "Addition",
    "AfterToolCall",
    "AgentClient",
    "AgentEnd",
    "AgentStart",
    "BeforeToolCall",
    "BlockReply",
    "BlocksWithdrawn",
    "Compaction",
    "CompactionEnded",
    "CompactionStarted",
    "LlmInput",
    "LlmOutput",
    "MessageStarted",
    "PartialReply",
    "ReasoningEnded",
    "ReasoningStreamed",
    "Run",
    "RunEnded",
    "RunEvent",
    "RunOptions",
    "RunResult",
    "RunStarted",
    "ToolEnded",
    "ToolStarted",
    "ToolUpdated",
]
