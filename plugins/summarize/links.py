"""Drop the links that a model made up."""

from __future__ import annotations

import re
from collections.abc import Callable

_CODE = re.compile(r"(```.*?```|`[^`\n]+`)", re.DOTALL)
_LINK = re.compile(r"!?\[([^\[\]]*)\]\(\s*<?((?:[^\s()<>]|\([^\s()]*\))*)>?(?:\s+\"[^\"]*\")?\s*\)")
_AUTOLINK = re.compile(r"<([a-z][\w+.-]+:[^\s<>]+)>", re.I)
_DEFINITION = re.compile(r"(?<=\]):")
_ADDRESS = re.compile(
    r"(?<![\w.@/-])(?:[a-z][a-z+]{1,15}\\?://|www\.|(?:[\w-]+\.)+(?:com|org|net|io|me|gg|ly|app|dev|xyz|co|ru)\b)"
    r"(?:[^\s<>\"`()\[\]]*[^\s<>\"`()\[\].,;:!?'*_])?",
    re.I,
)


def outside_code(text: str, change: Callable[[str], str]) -> str:
    return "".join(part if at % 2 else change(part) for at, part in enumerate(_CODE.split(text)))


def without_made_up_links(text: str, source: str) -> str:
    """Keep the addresses that `source` has. Any other link leaves only its label."""
    known = {_bare(found) for found in _ADDRESS.findall(source)}
    known |= {address.partition("/")[0] for address in known}
    targets = {found[2] for found in _LINK.finditer(source)}

    def link(found: re.Match[str]) -> str:
        label, target = found.groups()
        if label.isdecimal():  # a citation, which only we may link
            return f"[{label}]"
        return found[0] if target in targets or _bare(target) in known else label

    def unlink(prose: str) -> str:
        return _DEFINITION.sub(r"\\:", _AUTOLINK.sub(r"\1", _LINK.sub(link, prose)))

    return _ADDRESS.sub(lambda found: found[0] if _bare(found[0]) in known else "", outside_code(text, unlink))


def _bare(address: str) -> str:
    return re.sub(r"^(?:https?://)?(?:www\.)?", "", address.replace("\\", "").casefold()).rstrip("/")
