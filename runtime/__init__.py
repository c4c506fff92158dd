"""Townhall's public API. Plugins import from here, and from nowhere deeper."""

from townhall.runtime.actions import Action as Action
from townhall.runtime.actions import Ban as Ban
from townhall.runtime.actions import Delete as Delete
from townhall.runtime.actions import Kick as Kick
from townhall.runtime.actions import Lock as Lock
from townhall.runtime.actions import Mute as Mute
from townhall.runtime.actions import Slowmode as Slowmode
from townhall.runtime.actions import Unban as Unban
from townhall.runtime.actions import Unlock as Unlock
from townhall.runtime.actions import Unmute as Unmute
from townhall.runtime.adapter import Ability as Ability
from townhall.runtime.adapter import PlaceInfo as PlaceInfo
from townhall.runtime.adapter import PlatformError as PlatformError
from townhall.runtime.adapter import Refused as Refused
from townhall.runtime.adapter import Unsupported as Unsupported
from townhall.runtime.agent.api import *  # noqa: F403
from townhall.runtime.chat import NOWHERE as NOWHERE
from townhall.runtime.chat import Attachment as Attachment
from townhall.runtime.chat import Deletion as Deletion
from townhall.runtime.chat import Edit as Edit
from townhall.runtime.chat import Join as Join
from townhall.runtime.chat import Leave as Leave
from townhall.runtime.chat import Member as Member
from townhall.runtime.chat import Message as Message
from townhall.runtime.chat import Place as Place
from townhall.runtime.chat import Quote as Quote
from townhall.runtime.chat import Reaction as Reaction
from townhall.runtime.delivery.courier import MessageSent as MessageSent
from townhall.runtime.durations import Duration as Duration
from townhall.runtime.durations import take_duration as take_duration
from townhall.runtime.errors import PluginError as PluginError
from townhall.runtime.errors import SetupError as SetupError
from townhall.runtime.errors import UserError as UserError
from townhall.runtime.i18n import fixed as fixed
from townhall.runtime.memory.api import *  # noqa: F403
from townhall.runtime.models.api import *  # noqa: F403
from townhall.runtime.outgoing import Button as Button
from townhall.runtime.outgoing import File as File
from townhall.runtime.outgoing import Outgoing as Outgoing
from townhall.runtime.outgoing import Sent as Sent
from townhall.runtime.patterns import Pattern as Pattern
from townhall.runtime.patterns import compile_pattern as compile_pattern
from townhall.runtime.plugin.api import *  # noqa: F403
from townhall.runtime.rights import Right as Right
from townhall.runtime.rights import Standing as Standing
from townhall.runtime.schedules import NoTime as NoTime
from townhall.runtime.schedules import Schedule as Schedule
from townhall.runtime.schedules import take_schedule as take_schedule
from townhall.runtime.scopes import AddsUp as AddsUp
from townhall.runtime.scopes import OwnerOnly as OwnerOnly
from townhall.runtime.scopes import PerChannel as PerChannel
from townhall.runtime.section import Section as Section
from townhall.runtime.store.items import Store as Store
from townhall.runtime.store.jobs import ScheduledJob as ScheduledJob
from townhall.runtime.text import Fixed as Fixed
from townhall.runtime.text import code as code
from townhall.runtime.text import escape as escape
from townhall.runtime.text import link as link
from townhall.runtime.text import shorten as shorten
from townhall.runtime.windows import Windows as Windows
