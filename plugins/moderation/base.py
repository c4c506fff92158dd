"""The plugin and its settings."""

from __future__ import annotations

from townhall.plugins.moderation.detect.settings import DetectionSettings
from townhall.runtime import Context, Plugin


class Settings(DetectionSettings):
    pass


plugin = Plugin("moderation", settings=Settings, essential=True)
Ctx = Context[Settings]
