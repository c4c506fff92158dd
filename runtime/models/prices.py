"""What a call costs."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache

from townhall.runtime.errors import SetupError
from townhall.runtime.models.config import Price
from townhall.runtime.models.types import Usage

_MILLION = 1_000_000
_TIER_STEP = 4000  # tiers start at multiples of this, so one look-up serves all prompts in a step


class Prices:
    def __init__(self, configured: Mapping[str, Price]) -> None:
        self._configured = configured

    def cost(self, model: str, usage: Usage) -> float:
        """US dollars. A model with no known price is a `SetupError`, never free."""
        price = self._configured.get(model) or _listed(model, max(usage.prompt_tokens - 1, 0) // _TIER_STEP)
        read = price.input if price.cache_read is None else price.cache_read
        write = price.input if price.cache_write is None else price.cache_write
        cached = usage.cache_read_tokens * read + usage.cache_write_tokens * write
        return (usage.input_tokens * price.input + usage.output_tokens * price.output + cached) / _MILLION


@cache
def _listed(model: str, step: int) -> Price:
    import genai_prices

    provider, _, name = model.partition("/")
    prompt = (step + 1) * _TIER_STEP

    def cost(**tokens: int) -> float:
        usage = genai_prices.Usage(input_tokens=prompt, **tokens)
        return float(genai_prices.calc_price(usage, name, provider_id=provider).total_price) * _MILLION / prompt

    try:
        plain = cost()
    except LookupError:
        raise SetupError(
            f'{model} has no known price, so its spending cannot be capped. Add [prices."{model}"] to the config '
            "file, with `input` and `output` in US dollars for a million tokens (0 if it is free)."
        ) from None
    return Price(
        input=plain,
        output=cost(output_tokens=prompt) - plain,
        cache_read=cost(cache_read_tokens=prompt),
        cache_write=cost(cache_write_tokens=prompt),
    )
