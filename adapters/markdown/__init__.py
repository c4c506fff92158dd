"""Markdown in, messages that fit a platform out. Each platform adds only a small `Markup`."""

from townhall.adapters.markdown.document import Run, Style
from townhall.adapters.markdown.markup import (
    PLAIN,
    URL,
    Markup,
    around_words,
    printable,
    utf16_length,
    with_backticks_apart,
)
from townhall.adapters.markdown.split import plain_text, render

__all__ = [
    "PLAIN",
    "URL",
    "Markup",
    "Run",
    "Style",
    "around_words",
    "plain_text",
    "printable",
    "render",
    "utf16_length",
    "with_backticks_apart",
]
