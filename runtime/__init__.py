"""Townhall's public API. Plugins import from here, and from nowhere deeper."""

from townhall.runtime.actions import Action, Ban, Delete, Kick, Lock, Mute, Slowmode, Unban, Unlock, Unmute
from townhall.runtime.adapter import PlaceInfo, PlatformError, Refused, Unsupported
from townhall.runtime.agent.events import AgentEnd
from townhall.runtime.chat import Attachment, Deletion, Edit, Join, Leave, Member, Message, Place, Quote, Reaction
from townhall.runtime.delivery.courier import MessageSent
from townhall.runtime.durations import Duration, take_duration
from townhall.runtime.errors import PluginError, SetupError, UserError
from townhall.runtime.i18n import fixed
from townhall.runtime.models.types import Media, ModelError, ModelResult, Text, Turn, Usage
from townhall.runtime.outgoing import Button, File, Outgoing, Sent
from townhall.runtime.patterns import Pattern, compile_pattern
from townhall.runtime.plugin.context import Context
from townhall.runtime.plugin.hooks import LAST, Cancel
from townhall.runtime.plugin.plugin import Plugin
from townhall.runtime.rights import Right, Standing
from townhall.runtime.scopes import AddsUp, OwnerOnly, PerChannel
from townhall.runtime.store.items import Store
from townhall.runtime.store.jobs import ScheduledJob
from townhall.runtime.text import Fixed, code, escape, link, shorten

__all__ = [
    "LAST",
    "Action",
    "AddsUp",
    "AgentEnd",
    "Attachment",
    "Ban",
    "Button",
    "Cancel",
    "Context",
    "Delete",
    "Deletion",
    "Duration",
    "Edit",
    "File",
    "Fixed",
    "Join",
    "Kick",
    "Leave",
    "Lock",
    "Media",
    "Member",
    "Message",
    "MessageSent",
    "ModelError",
    "ModelResult",
    "Mute",
    "Outgoing",
    "OwnerOnly",
    "Pattern",
    "PerChannel",
    "Place",
    "PlaceInfo",
    "PlatformError",
    "Plugin",
    "PluginError",
    "Quote",
    "Reaction",
    "Refused",
    "Right",
    "ScheduledJob",
    "Sent",
    "SetupError",
    "Slowmode",
    "Standing",
    "Store",
    "Text",
    "Turn",
    "Unban",
    "Unlock",
    "Unmute",
    "Unsupported",
    "Usage",
    "UserError",
    "code",
    "compile_pattern",
    "escape",
    "fixed",
    "link",
    "shorten",
    "take_duration",
]
