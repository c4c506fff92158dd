"""`runtime.model`: every call reserves budget, fails over and is written to the ledger. It is the only retry layer."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from townhall.runtime.errors import SetupError
from townhall.runtime.models.budget import Budget
from townhall.runtime.models.prices import Prices
from townhall.runtime.models.provider import Provider
from townhall.runtime.models.types import Delta, ModelError, ModelRequest, ModelResult, OnDelta, Payer, Usage

log = logging.getLogger(__name__)

TRANSIENT = {"server", "overloaded", "rate_limit", "timeout"}
FINAL = {"budget", "overflow", "bad_request"}
RERUN_SECONDS = 2.5
LONGEST_WAIT = 20


class Models:
    def __init__(
        self, roles: Mapping[str, Sequence[str]], providers: Mapping[str, Provider], prices: Prices, budget: Budget
    ) -> None:
        self.roles, self.budget = roles, budget
        self._providers, self._prices = providers, prices

    def chain(self, model: str) -> Sequence[str]:
        """The models, as provider/id, that a role or a provider/id stands for."""
        if model not in self.roles and model.partition("/")[0] not in self._providers:
            raise ModelError("unknown_model", f"{model!r} is neither a role nor a model of a configured provider")
        return self.roles.get(model, (model,))

    def can(self, capability: str, model: str) -> bool:
        named = (self._find(name) for name in self.chain(model))
        return any(capability in provider.capabilities(name) for provider, name in named)

    async def start(self) -> None:
        for role, chain in self.roles.items():
            for model in chain:
                if model.partition("/")[0] not in self._providers:
                    raise SetupError(f"models.{role} names {model}, but that provider is unknown or has no key.")
                self._cost(model, Usage())

    async def prepare(self, model: str) -> None:
        """Download what a role needs, if anything."""
        for provider, name in map(self._find, self.chain(model)):
            await provider.prepare(name)

    async def close(self) -> None:
        for provider in self._providers.values():
            await provider.close()

    async def classify(self, texts: Sequence[str], model: str) -> list[dict[str, float]]:
        provider, name = self._find(self.chain(model)[0])
        return await provider.classify(name, texts)

    async def generate(
        self, request: ModelRequest, model: str, payer: Payer, on_delta: OnDelta | None = None
    ) -> ModelResult:
        try:
            return await self._try_chain(request, model, payer, on_delta)
        except ModelError as error:
            wait = error.retry_after or RERUN_SECONDS
            if error.kind not in TRANSIENT or wait > LONGEST_WAIT:
                raise
        await asyncio.sleep(wait)
        return await self._try_chain(request, model, payer, on_delta)

    async def _try_chain(self, request: ModelRequest, role: str, payer: Payer, on_delta: OnDelta | None) -> ModelResult:
        for model in self.chain(role):
            try:
                return await self._try(request, model, payer, on_delta)
            except ModelError as error:
                if error.kind in FINAL:
                    raise
                log.warning("%s failed (%s): %s", model, error.kind, error)
                failure = error
                if on_delta:
                    await on_delta(Delta("restart"))
        raise failure

    async def _try(self, request: ModelRequest, model: str, payer: Payer, on_delta: OnDelta | None) -> ModelResult:
        provider, name = self._find(model)
        prompt, written = request.tokens, 0

        async def count(delta: Delta) -> None:
            nonlocal written
            written += len(delta.text)
            if on_delta:
                await on_delta(delta)

        reservation = await self.budget.reserve(payer, model, self._cost(model, Usage(prompt, request.max_tokens)))
        try:
            result = await provider.generate(name, request, count)
        except BaseException as error:
            # A call that was cut off is billed too, but never reports its usage.
            usage = Usage() if isinstance(error, ModelError) and not written else Usage(prompt, written // 3)
            self.budget.settle(reservation, usage, self._cost(model, usage))
            raise
        cost = self._cost(model, result.usage)
        self.budget.settle(reservation, result.usage, cost)
        return replace(result, model=f"{model.partition('/')[0]}/{result.model}", cost=cost)

    def _find(self, model: str) -> tuple[Provider, str]:
        provider, _, name = model.partition("/")
        return self._providers[provider], name

    def _cost(self, model: str, usage: Usage) -> float:
        return 0.0 if self._find(model)[0].is_free else self._prices.cost(model, usage)
