"""What a source of models offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

from townhall.runtime.models.types import ModelError, ModelRequest, ModelResult, OnDelta


class Provider(ABC):
    is_free = False

    @abstractmethod
    def capabilities(self, model: str) -> frozenset[str]: ...

    @abstractmethod
    async def generate(self, model: str, request: ModelRequest, on_delta: OnDelta | None) -> ModelResult:
        """One try. Failures are `ModelError`s, and cancelling closes the request."""

    async def classify(self, model: str, texts: Sequence[str]) -> list[dict[str, float]]:
        raise ModelError("unavailable", f"{model} does not classify")

    async def prepare(self, model: str) -> None:  # noqa: B027
        """Fetch what the model needs, without loading it."""

    async def close(self) -> None:  # noqa: B027
        pass
