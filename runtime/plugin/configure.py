"""`ctx.configure`: change the plugin's own per-channel settings, as `/config` would."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from townhall.runtime.errors import UserError
from townhall.runtime.i18n import fixed
from townhall.runtime.rights import Right
from townhall.runtime.scopes import Mark
from townhall.runtime.settings import Scope, Setting
from townhall.runtime.text import code

if TYPE_CHECKING:
    from townhall.runtime.chat import Member
    from townhall.runtime.plugin.context import Origin
    from townhall.runtime.runtime import Runtime


@dataclass(frozen=True, slots=True)
class Configure:
    """A change is made with the asker's rights, and logged under their name. Refusals are `UserError`s."""

    _runtime: Runtime
    _section: str
    _origin: Origin

    async def set(self, name: str, value: Any, scope: Scope = "channel") -> None:
        setting, author = await self._authorize(name)
        roles = self._runtime.model.roles
        if setting.key == "chat.model" and value not in roles:
            raise UserError(fixed("Choose one of the operator's roles: {roles}.", roles=", ".join(roles)))
        await self._runtime.settings.set(setting, value, self._origin.place, scope, author)

    async def reset(self, name: str, scope: Scope = "channel") -> None:
        setting, author = await self._authorize(name)
        await self._runtime.settings.reset(setting, self._origin.place, scope, author)

    async def _authorize(self, name: str) -> tuple[Setting, Member]:
        setting, author = self._runtime.settings.find(f"{self._section}.{name}"), self._origin.member
        rights = await self._runtime.authority.rights(self._origin.place, author) if author else frozenset()
        if author is None or Right.ADMIN not in rights:
            raise UserError(fixed("Only this space's admins can change settings."))
        if setting.has(Mark.OWNER_ONLY) and Right.OWNER not in rights:
            raise UserError(fixed("Only the bot's owners can change {key}.", key=code(setting.key)))
        return setting, author
