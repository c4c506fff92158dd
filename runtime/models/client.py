"""`ctx.model`: any model in one line, on the bot's keys and the asker's budget."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from townhall.runtime.models.service import Models
from townhall.runtime.models.types import ModelError, ModelRequest, ModelResult, Payer, Turn

M = TypeVar("M", bound=BaseModel)

TIMEOUT = 30.0
MAX_TOKENS = 4096
_FENCED = re.compile(r"```\w*\s*(.*?)```", re.DOTALL)


@dataclass(frozen=True, slots=True)
class ModelClient:
    """`model` is a role from the config, such as "chat" or "cheap", or a provider/id."""

    _models: Models
    _payer: Payer

    def can(self, capability: str, model: str = "chat") -> bool:
        """Whether `model` has a capability. The small local model lacks "judgement": ask it for no verdicts."""
        return self._models.can(capability, model)

    async def call(
        self,
        prompt: str,
        *,
        model: str = "chat",
        system: str = "",
        max_tokens: int | None = None,
        timeout: float = TIMEOUT,
    ) -> ModelResult:
        request = ModelRequest((Turn.user(prompt),), system, max_tokens=max_tokens or MAX_TOKENS, temperature=0)
        return await self._generate(request, model, timeout)

    async def get_object(
        self,
        schema: type[M],
        prompt: str,
        *,
        model: str = "chat",
        system: str = "",
        max_tokens: int | None = None,
        timeout: float = TIMEOUT,
    ) -> M:
        request = ModelRequest(
            (Turn.user(prompt),), system, schema=_schema_of(schema), max_tokens=max_tokens or MAX_TOKENS, temperature=0
        )
        text = (await self._generate(request, model, timeout)).text.strip()
        fenced = None if text.startswith("{") else _FENCED.search(text)
        try:
            return schema.model_validate_json(fenced[1] if fenced else text)
        except ValidationError as error:
            raise ModelError("bad_answer", f"the answer is not a {schema.__name__}") from error

    async def classify(self, texts: Sequence[str], *, model: str = "classifier") -> list[dict[str, float]]:
        """Each text's score from 0 to 1 for each of the model's labels."""
        return await self._models.classify(texts, model)

    async def prepare(self, model: str) -> None:
        """Download a local model ahead of its first use."""
        await self._models.prepare(model)

    async def _generate(self, request: ModelRequest, model: str, timeout: float) -> ModelResult:
        try:
            async with asyncio.timeout(timeout):
                return await self._models.generate(request, model, self._payer)
        except TimeoutError:
            raise ModelError("timeout", f"{model} gave no answer in {timeout:g} s") from None


@cache
def _schema_of(schema: type[BaseModel]) -> dict[str, Any]:
    return schema.model_json_schema()
