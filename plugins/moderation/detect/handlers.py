"""Importing this declares the detectors' hooks and commands."""

from townhall.plugins.moderation.detect import replies, screening

__all__ = ["replies", "screening"]
