"""Read the pictures, PDFs and text files that come with a question, and draw pictures."""

from townhall.plugins.media import attachments, imagine
from townhall.plugins.media.base import plugin

__all__ = ["attachments", "imagine", "plugin"]
