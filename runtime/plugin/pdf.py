"""The text of a stranger's PDF, at a bounded cost. It blocks: use a thread."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pypdf import PageObject

LARGEST_PAGE = 2_000_000  # bytes of drawing commands, once unpacked


def page_texts(pages: Iterable[PageObject], cpu_seconds: float) -> Iterator[str | None]:
    """None for a page that is too large to read. Raises `TimeoutError` when the time is used up."""
    deadline = time.thread_time() + cpu_seconds

    def keep_time(*_: object) -> None:
        if time.thread_time() > deadline:
            raise TimeoutError

    for page in pages:
        keep_time()
        drawing = page.get_contents()
        is_too_large = drawing is not None and len(drawing.get_data()) > LARGEST_PAGE
        yield None if is_too_large else page.extract_text(visitor_operand_before=keep_time).strip()
