"""Models behind the Anthropic Messages API."""

from __future__ import annotations

import base64
import json
from contextlib import suppress
from typing import Any, assert_never

import anthropic
import httpx2

from townhall.runtime.models.provider import Provider
from townhall.runtime.models.types import (
    Block,
    Delta,
    Failure,
    Media,
    ModelError,
    ModelRequest,
    ModelResult,
    OnDelta,
    Reasoning,
    StopReason,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    Usage,
)
from townhall.runtime.text import clean

Json = dict[str, Any]

_FAILURES: dict[str | None, Failure] = {
    "authentication_error": "auth",
    "permission_error": "auth",
    "billing_error": "billing",
    "rate_limit_error": "rate_limit",
    "overloaded_error": "overloaded",
    "not_found_error": "unknown_model",
    "request_too_large": "overflow",
    "invalid_request_error": "bad_request",
}
_STOPS: dict[str, StopReason] = {
    "tool_use": "tool_use",
    "max_tokens": "max_tokens",
    "model_context_window_exceeded": "max_tokens",
    "stop_sequence": "stop_sequence",
    "refusal": "refusal",
}
_PIECES = {"text_delta": "text", "thinking_delta": "thinking", "signature_delta": "signature"}


class AnthropicProvider(Provider):
    def __init__(self, api_key: str, base_url: str | None) -> None:
        transport = anthropic.DefaultAioHttpClient()
        self._client = anthropic.AsyncAnthropic(
            api_key=api_key, base_url=base_url, max_retries=0, http_client=transport
        )
        self._refused_levels: set[tuple[str, str]] = set()

    def capabilities(self, model: str) -> frozenset[str]:
        return frozenset({"text", "object", "tools", "image", "pdf", "judgement"})

    async def close(self) -> None:
        await self._client.close()

    async def generate(self, model: str, request: ModelRequest, on_delta: OnDelta | None) -> ModelResult:
        # Models differ in the thinking levels that they take, and the refusal is the only way to know.
        levels = [level for level in _levels(request.thinking) if (model, level) not in self._refused_levels]
        for level in levels:
            try:
                return await self._stream(_body(model, request, level), on_delta)
            except ModelError as error:
                if error.kind != "bad_request" or not _is_about_level(str(error)):
                    raise
                self._refused_levels.add((model, level))
        return await self._stream(_body(model, request, None), on_delta)

    async def _stream(self, body: Json, on_delta: OnDelta | None) -> ModelResult:
        answer = _Answer()
        try:
            # Plain dicts in and out: the SDK's typed events cost three times the CPU.
            events = await self._client.post(
                "/v1/messages", body=body, cast_to=object, stream=True, stream_cls=anthropic.AsyncStream[object]
            )
            async with events:
                async for event in events:
                    if (delta := answer.take(event)) and on_delta:
                        await on_delta(delta)
        except anthropic.APIStatusError as error:
            raise _classify(error) from None
        except (anthropic.APITimeoutError, httpx2.TimeoutException) as error:
            raise ModelError("timeout", repr(error)) from None
        except (anthropic.APIConnectionError, httpx2.TransportError) as error:
            raise ModelError("server", repr(error)) from None
        return answer.result()


class _Answer:
    """Gathers a stream's events into a result."""

    def __init__(self) -> None:
        self._blocks: dict[int, Json] = {}
        self._usage: Json = {}
        self._model = self._stop = ""
        self._complete = False

    def take(self, event: Any) -> Delta | None:
        match event["type"]:
            case "content_block_delta":
                block, delta = self._blocks[event["index"]], event["delta"]
                field = _PIECES.get(delta["type"], "partial_json")
                block[field] = block.get(field, "") + delta.get(field, "")
                if field in ("text", "thinking"):
                    return Delta("text" if field == "text" else "reasoning", clean(delta[field]))
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "message_start":
                self._model, self._usage = event["message"]["model"], event["message"]["usage"]
            case "message_delta":
                self._stop = event["delta"].get("stop_reason") or ""
                self._usage |= {name: count for name, count in event.get("usage", {}).items() if count is not None}
            case "message_stop":
                self._complete = True
        return None

    def result(self) -> ModelResult:
        if not self._complete:
            raise ModelError("server", "the stream was cut short")
        names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        usage = Usage(*(self._usage.get(name) or 0 for name in names))
        blocks = tuple(block for raw in self._blocks.values() if (block := _from_wire(raw)))
        return ModelResult(blocks, self._model, _STOPS.get(self._stop, "end"), usage)


def _levels(wanted: Thinking) -> list[Thinking]:
    return ["off", "low"] if wanted == "off" else [wanted]


def _is_about_level(message: str) -> bool:
    return "effort" in message or ("thinking" in message and "block" not in message)


def _body(model: str, request: ModelRequest, thinking: Thinking | None) -> Json:
    output: Json = {}
    if thinking not in (None, "off"):
        output["effort"] = thinking
    if request.schema:
        output["format"] = {"type": "json_schema", "schema": anthropic.transform_schema(request.schema)}
    body = {
        "model": model,
        "max_tokens": request.max_tokens,
        "stream": True,
        "tools": [{"name": t.name, "description": t.description, "input_schema": t.schema} for t in request.tools],
        "system": request.system,
        "messages": [{"role": turn.role, "content": list(map(_to_wire, turn.content))} for turn in request.turns],
        "stop_sequences": request.stop,
        "output_config": output,
        "thinking": thinking == "off" and {"type": "disabled"},
        "cache_control": request.session and {"type": "ephemeral"},
    }
    return {key: value for key, value in body.items() if value}


def _to_wire(block: Block) -> Json:
    match block:
        case Text():
            return {"type": "text", "text": block.text}
        case Media():
            source = {"type": "base64", "media_type": block.media_type, "data": base64.b64encode(block.data).decode()}
            return {"type": "image" if block.media_type.startswith("image/") else "document", "source": source}
        case Reasoning(redacted=True):
            return {"type": "redacted_thinking", "data": block.signature}
        case Reasoning():
            return {"type": "thinking", "thinking": block.text, "signature": block.signature}
        case ToolCall():
            return {"type": "tool_use", "id": block.id, "name": block.name, "input": block.arguments}
        case ToolResult():
            return {
                "type": "tool_result",
                "tool_use_id": block.call_id,
                "content": block.text,
                "is_error": block.is_error,
            }
        case _:
            assert_never(block)


def _from_wire(raw: Json) -> Block | None:
    match raw["type"]:
        case "text":
            return Text(clean(raw["text"]))
        case "thinking":
            return Reasoning(clean(raw["thinking"]), raw.get("signature", ""))
        case "redacted_thinking":
            return Reasoning("", raw["data"], redacted=True)
        case "tool_use":
            with suppress(ValueError):  # `max_tokens` can cut a call off
                return ToolCall(raw["id"], raw["name"], json.loads(raw.get("partial_json") or "{}"))
    return None


def _classify(error: anthropic.APIStatusError) -> ModelError:
    """By the error's type, since one in the middle of a stream has status 200."""
    detail = str(error)
    kind = _FAILURES.get(error.type, "server")
    if "enforced_spend_limit_reached" in detail or "credit balance" in detail:
        kind = "billing"
    elif kind == "bad_request" and "too long" in detail:
        kind = "overflow"
    retry_after = None
    with suppress(KeyError, ValueError):
        retry_after = float(error.response.headers["retry-after"])
    return ModelError(kind, detail, retry_after)
