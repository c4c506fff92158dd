"""Telegram's HTML, read as strictly as Telegram reads it."""

import html
import re

_TAGS = {"a", "b", "blockquote", "code", "del", "em", "i", "ins", "pre", "s", "strike", "strong", "tg-spoiler", "u"}
_TAG = re.compile(r"""<(/?)([\w-]+)((?:\s+[\w-]+(?:\s*=\s*(?:"[^"]*"|'[^']*'|[\w.-]+))?)*)\s*>""")
_ESCAPE = re.compile(r"&(?:lt|gt|amp|quot|#\d+|#x[0-9a-fA-F]+);")


def shown_text(source: str) -> str:
    """What a user would read. Bad markup is a ValueError."""
    pieces, open_tags, at = [], [], 0
    while (start := source.find("<", at)) >= 0:
        pieces.append(source[at:start])
        tag = _TAG.match(source, start)
        if tag is None or tag[2].lower() not in _TAGS:
            raise ValueError(f"can't parse entities: unsupported tag at offset {start}")
        if not tag[1]:
            open_tags.append(tag[2].lower())
        elif not open_tags or open_tags.pop() != tag[2].lower():
            raise ValueError(f"can't parse entities: unmatched end tag at offset {start}")
        at = tag.end()
    if open_tags:
        raise ValueError(f"can't parse entities: {open_tags[-1]} is never closed")
    return "".join(_ESCAPE.sub(lambda found: html.unescape(found[0]), piece) for piece in [*pieces, source[at:]])
