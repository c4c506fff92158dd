"""Fixed texts in the language of the space being served."""

from __future__ import annotations

import gettext
import io
from contextvars import ContextVar
from functools import cache
from importlib.resources import files

from townhall.runtime.text import Fixed, escape

current_language: ContextVar[str] = ContextVar("language", default="")


def fixed(template: str, /, **values: object) -> Fixed:
    """Translate `template` and fill it in. Values stay text, unless they are `Fixed` already."""
    texts = {name: escape(value if isinstance(value, str) else str(value)) for name, value in values.items()}
    return Fixed(translate(template).format_map(texts))


def translate(text: str) -> str:
    return _catalog(current_language.get()).gettext(text)


@cache
def language_names() -> dict[str, str]:
    """English names by language code."""
    from babel import Locale

    return {code: name for code, name in Locale("en").languages.items() if "_" not in code}


def language_code(typed: str) -> str:
    """The code of a language given as `de`, `de-AT` or `German`."""
    wanted = typed.strip().casefold().replace("_", "-").partition("-")[0]
    if not wanted:
        return ""
    for code, name in language_names().items():
        if wanted in (code, name.casefold()):
            return code
    raise ValueError("not a language; write a code such as de, or an English name such as German")


@cache
def _catalog(language: str) -> gettext.NullTranslations:
    source = files("townhall.runtime") / "locales" / f"{language}.po"
    if not source.is_file():
        return gettext.NullTranslations()
    from babel.messages import mofile, pofile

    compiled = io.BytesIO()
    mofile.write_mo(compiled, pofile.read_po(io.BytesIO(source.read_bytes())))
    return gettext.GNUTranslations(io.BytesIO(compiled.getvalue()))
