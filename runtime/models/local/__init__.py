"""Models that run in this process, on ctranslate2."""
