"""Sound for plugins that listen or speak. Converting needs the `speech` extra, and blocks: use a thread."""

from __future__ import annotations

import io
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal, cast

from townhall.runtime.errors import UserError
from townhall.runtime.i18n import fixed

SoundFormat = Literal["wav", "ogg", "mulaw"]
"""All are mono: `wav` for a transcriber, `ogg` for a voice note, and bare `mulaw` for a telephone."""

_CODECS = {"wav": ("pcm_s16le", 16_000), "ogg": ("libopus", 24_000), "mulaw": ("pcm_mulaw", 8_000)}
READABLE = "wav,ogg,mp3,mov,matroska,flac,aac,amr,aiff,caf"  # no playlists, which would open other files


@dataclass(frozen=True, slots=True)
class Sound:
    data: bytes
    seconds: float


def has_speech_extra() -> bool:
    return find_spec("av") is not None


def convert_sound(data: bytes, to: SoundFormat, *, most_seconds: float) -> Sound:
    """Raises `UserError` for a broken file, and as soon as more than `most_seconds` are read, whatever it claims."""
    import av

    (codec, rate), file, seconds = _CODECS[to], io.BytesIO(), 0.0
    try:
        with (
            av.open(io.BytesIO(data), "r", container_options={"format_whitelist": READABLE}) as source,
            av.open(file, "w", to) as target,
        ):
            stream = cast(av.AudioStream, target.add_stream(codec, rate, layout="mono"))
            for frame in source.decode(audio=0):
                if (seconds := seconds + frame.samples / frame.sample_rate) > most_seconds:
                    raise UserError(
                        fixed("That recording is too long: the limit is {most} seconds.", most=most_seconds)
                    )
                frame.pts = None
                target.mux(stream.encode(frame))
            target.mux(stream.encode(None))
    except (av.FFmpegError, IndexError, ValueError):
        raise UserError(fixed("I can't play that recording. It may be damaged.")) from None
    return Sound(file.getvalue(), seconds)


def speakable(markdown: str, most: int) -> str:
    """The prose of a text, without markup, code blocks or links' addresses, cut to `most` characters at a sentence."""
    from markdown_it import MarkdownIt

    blocks = (token.children for token in MarkdownIt("js-default").parse(markdown) if token.children)
    lines = ("".join(" " if "break" in piece.type else piece.content for piece in block) for block in blocks)
    text = "\n".join(lines).strip()
    if len(text) <= most:
        return text
    end = max(text.rfind(mark, most // 2, most) for mark in (". ", "! ", "? ", "。", "\n"))
    return text[: end + 1].strip() if end > 0 else text[:most].rsplit(" ", 1)[0]
