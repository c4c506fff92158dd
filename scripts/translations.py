"""Bring each catalog in runtime/locales/ in step with the fixed texts in the code."""

import re
from pathlib import Path

from babel.messages import Catalog, extract, pofile

from scripts.reference import bundled
from townhall.bot import commands

ROOT = Path(__file__).parents[1]
CATALOGS = sorted((ROOT / "runtime" / "locales").glob("*.po"))


def texts():
    """Each `fixed` template that has words in it, and each command's description."""
    found = [
        message
        for folder in ("adapters", "bot", "plugins", "runtime")
        for _, _, message, _, _ in extract.extract_from_dir(ROOT / folder, keywords={"fixed": None})
        if re.search(r"[A-Za-z]", re.sub(r"\{\w+\}", "", message))
    ]
    return {*found, *(command.description for plugin in (commands.plugin, *bundled()) for command in plugin.commands)}


def translations(path):
    with path.open("rb") as file:
        return {message.id: message.string for message in pofile.read_po(file) if message.id}


def write(path, known):
    catalog = Catalog(path.stem)
    for text in sorted(texts()):
        catalog.add(text, known.get(text, ""))
    with path.open("wb") as file:
        file.write(b'msgid ""\nmsgstr "Content-Type: text/plain; charset=utf-8\\n"\n\n')
        pofile.write_po(file, catalog, width=0, omit_header=True)


if __name__ == "__main__":
    for catalog_path in CATALOGS:
        write(catalog_path, translations(catalog_path))
