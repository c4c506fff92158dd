"""Make any picture into one that every provider takes."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING

from townhall.runtime import Media, UserError, fixed

if TYPE_CHECKING:
    from PIL.Image import Image

LONGEST_SIDE = 1568  # providers scale down what is larger
MOST_MEGAPIXELS, MOST_ROWS = 40, 65_535  # a row takes memory however narrow it is
LARGEST_PNG = 500_000
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "BMP", "TIFF")


def shrink(data: bytes) -> Media:
    """Upright, small, and without metadata such as where it was taken. Of an animation, the first frame."""
    from PIL import Image, ImageOps

    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as opened:
            # A plain JPEG can be decoded at an eighth of its size, so a large photo is cheap.
            if not opened.info.get("progressive"):
                opened.draft(None, (LONGEST_SIDE, LONGEST_SIDE))
            if opened.width * opened.height > MOST_MEGAPIXELS * 1e6 or max(opened.size) > MOST_ROWS:
                raise Image.DecompressionBombError
            ImageOps.exif_transpose(opened, in_place=True)
            picture = _small_and_opaque(opened)
            if opened.format not in ("JPEG", "MPO") and len(png := _saved(picture, "PNG")) <= LARGEST_PNG:
                return Media("image/png", png)  # it keeps a screenshot's letters sharp
            return Media("image/jpeg", _saved(picture, "JPEG"))
    except Image.DecompressionBombError:
        limit = fixed("The limit is {most} megapixels, and {side} pixels a side.", most=MOST_MEGAPIXELS, side=MOST_ROWS)
        raise UserError(limit) from None
    except Exception:  # Pillow meets a damaged file with errors of every kind
        raise UserError(fixed("It is damaged, or in a format that I don't know. Try JPEG or PNG.")) from None


def _small_and_opaque(picture: Image) -> Image:
    from PIL import Image, ImageStat

    if picture.mode.startswith("I"):  # converting 16-bit grey would turn nearly all of it white
        picture = picture.convert("I").point(lambda value: value / 256)
    if picture.mode not in ("RGB", "RGBA") or "transparency" in picture.info:
        picture = picture.convert("RGBA")
    if (scale := LONGEST_SIDE / max(picture.size)) < 1:
        size = max(1, round(picture.width * scale)), max(1, round(picture.height * scale))
        picture = picture.resize(size, reducing_gap=2)
    mask = picture.getchannel("A") if picture.mode == "RGBA" else None
    is_pale = mask is not None and ImageStat.Stat(picture.convert("L"), mask).mean[0] > 200
    opaque = Image.new("RGB", picture.size, "black" if is_pale else "white")
    opaque.paste(picture, mask=mask)
    return opaque


def _saved(picture: Image, kind: str) -> bytes:
    file = io.BytesIO()
    picture.save(file, kind, quality=85, compress_level=3)
    return file.getvalue()
