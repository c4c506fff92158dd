"""Local models: fetched once, loaded when first needed, and run off the event loop."""

from __future__ import annotations

import asyncio
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from townhall.runtime.models.local.files import ensure_prepared
from townhall.runtime.models.provider import Provider
from townhall.runtime.models.types import Delta, ModelRequest, ModelResult, OnDelta

if TYPE_CHECKING:
    from townhall.runtime.models.local.llama import Llama

T = TypeVar("T")

CHAT_MODEL = "local/HuggingFaceTB/SmolLM2-360M-Instruct"
CLASSIFIER = "local/unitary/toxic-bert"
EMBEDDER = "local/sentence-transformers/all-MiniLM-L6-v2"
TRANSCRIBER = "local/openai/whisper-base"


class LocalProvider(Provider):
    is_free = True

    def __init__(self, specialities: Mapping[str, str]) -> None:
        self._specialities = specialities
        self._engines: dict[str, Any] = {}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def capabilities(self, model: str) -> frozenset[str]:
        return frozenset({self._specialities.get(model, "text")})

    async def prepare(self, model: str) -> None:
        await asyncio.to_thread(ensure_prepared, model)

    async def classify(self, model: str, texts: Sequence[str]) -> list[dict[str, float]]:
        from townhall.runtime.models.local.bert import BertClassifier

        async with self._locks[model]:
            classifier = await self._load(model, BertClassifier)
            return await asyncio.to_thread(classifier.classify, texts)

    async def embed(self, model: str, texts: Sequence[str]) -> list[list[float]]:
        from townhall.runtime.models.local.bert import BertEmbedder

        async with self._locks[model]:
            embedder = await self._load(model, BertEmbedder)
            return await asyncio.to_thread(embedder.embed, texts)

    async def generate(self, model: str, request: ModelRequest, on_delta: OnDelta | None) -> ModelResult:
        from townhall.runtime.models.local.llama import Llama

        async with self._locks[model]:
            return await _stream(await self._load(model, Llama), model, request, on_delta)

    async def _load(self, model: str, engine: Callable[[Path], T]) -> T:
        if model not in self._engines:
            self._engines[model] = await asyncio.to_thread(lambda: engine(ensure_prepared(model)))
        return cast(T, self._engines[model])


async def _stream(llama: Llama, model: str, request: ModelRequest, on_delta: OnDelta | None) -> ModelResult:
    loop, stop = asyncio.get_running_loop(), threading.Event()
    pieces: asyncio.Queue[str | None] = asyncio.Queue()

    def emit(piece: str) -> bool:
        if not stop.is_set():
            loop.call_soon_threadsafe(pieces.put_nowait, piece)
        return stop.is_set()

    writing = loop.run_in_executor(None, llama.generate, model, request, emit)
    writing.add_done_callback(lambda _: pieces.put_nowait(None))
    try:
        while (piece := await pieces.get()) is not None:
            if on_delta:
                await on_delta(Delta("text", piece))
        return await writing
    finally:
        stop.set()
