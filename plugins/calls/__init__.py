"""Answer telephone calls through Twilio."""

from townhall.plugins.calls import routes
from townhall.plugins.calls.base import plugin

__all__ = ["plugin", "routes"]
