"""What this folder adds to the public API."""

from townhall.runtime.plugin.context import Context
from townhall.runtime.plugin.hooks import LAST, Cancel
from townhall.runtime.plugin.jobs import next_time
from townhall.runtime.plugin.pdf import page_texts
from townhall.runtime.plugin.plugin import Plugin
from townhall.runtime.plugin.sound import Sound, convert_sound, has_speech_extra, speakable

__all__ = [
    "LAST",
    "Cancel",
    "Context",
    "Plugin",
    "Sound",
    "convert_sound",
    "has_speech_extra",
    "next_time",
    "page_texts",
    "speakable",
]
