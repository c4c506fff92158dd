"""Read text files and PDFs, as far as a prompt has room."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from townhall.plugins.media.pictures import shrink
from townhall.runtime import Media, UserError, fixed, page_texts

if TYPE_CHECKING:
    from pypdf import PageObject

PDF = "application/pdf"
WHOLE_PAGES, WHOLE_BYTES = 6, 300_000  # a provider bills each page as a picture and as text
SCANNED_PAGES = 4
CPU_SECONDS = 5


@dataclass(frozen=True, slots=True)
class Reading:
    text: str = ""
    media: tuple[Media, ...] = ()
    is_cut: bool = False


def read_text(data: bytes, most: int) -> Reading:
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read(most + 1)
    except UnicodeDecodeError:
        raise UserError(fixed("It is not UTF-8 text. Save it as UTF-8, and post it again.")) from None
    return Reading(text[:most], is_cut=len(text) > most)


def read_pdf(data: bytes, most: int, *, takes_pdfs: bool, takes_pictures: bool) -> Reading:
    """The file itself if it is short and the model takes it; or else its text; or else, of a scan, its pictures."""
    from pypdf import PdfReader

    try:
        pdf = PdfReader(io.BytesIO(data))
        pages = pdf.pages
        if takes_pdfs and not pdf.is_encrypted and 0 < len(pages) <= WHOLE_PAGES and len(data) <= WHOLE_BYTES:
            return Reading(media=(Media(PDF, data),))
        if (reading := _text_of(pages, most)).text or not most:
            return reading
        if takes_pictures and (scans := tuple(_scans(pages[:SCANNED_PAGES]))):
            return Reading(media=scans, is_cut=len(pages) > len(scans))
    except UserError:
        raise
    except Exception:  # pypdf meets a damaged file with errors of every kind
        raise UserError(fixed("It may be damaged, or need a password.")) from None
    raise UserError(fixed("I found no text in it that I can read."))


def _text_of(pages: Sequence[PageObject], most: int) -> Reading:
    text, is_cut = "", False
    try:
        for number, words in enumerate(page_texts(pages, CPU_SECONDS), 1):
            is_cut |= words is None
            text += f"[page {number}]\n{words}\n" if words else ""
            if len(text) > most:
                break
    except TimeoutError:
        is_cut = True
    return Reading(text[:most], is_cut=is_cut or len(text) > most)


def _scans(pages: Sequence[PageObject]) -> Iterator[Media]:
    return (shrink(data) for page in pages if page.images and (data := page.images[0].data))
