"""Twilio's side: its signatures, TwiML, and the Media Streams protocol."""

from __future__ import annotations

import base64
import hmac
from collections.abc import Iterable
from xml.sax.saxutils import quoteattr

from aiohttp import WSMsgType, web
from pydantic import AliasPath, Base64Bytes, BaseModel, Field
from yarl import URL

PATIENCE = 20  # seconds; a live stream carries even silence, fifty times a second
CHUNK = 8000  # a second of sound


def is_signed(token: str, signature: str, url: str, form: Iterable[tuple[str, str]]) -> bool:
    """Twilio signs the address sometimes with its port and sometimes without."""
    fields, address = "".join(name + value for name, value in sorted(set(form))), URL(url, encoded=True)
    hosts = (address.host_subcomponent, f"{address.host_subcomponent}:{address.port}")
    texts = (f"{address.scheme}://{host}{address.raw_path_qs}{fields}" for host in hosts)
    digests = (hmac.digest(token.encode(), text.encode(errors="replace"), "sha1") for text in texts)
    return any(hmac.compare_digest(base64.b64encode(each), signature.encode(errors="replace")) for each in digests)


def connect(url: str) -> web.Response:
    return _twiml(f"<Connect><Stream url={quoteattr(url.replace('http', 'ws', 1))}/></Connect>")


def reject(*, is_busy: bool) -> web.Response:
    """A rejected call is never picked up, so it is not billed."""
    return _twiml(f'<Reject reason="{"busy" if is_busy else "rejected"}"/>')


def _twiml(verb: str) -> web.Response:
    return web.Response(
        text=f'<?xml version="1.0" encoding="UTF-8"?><Response>{verb}</Response>', content_type="text/xml"
    )


class Event(BaseModel):
    event: str
    stream: str = Field("", validation_alias="streamSid")
    call: str = Field("", validation_alias=AliasPath("start", "callSid"))
    sound: Base64Bytes = Field(b"", validation_alias=AliasPath("media", "payload"))
    mark: str = Field("", validation_alias=AliasPath("mark", "name"))


class Line:
    """One call's sound, both ways, as 8 kHz mu-law. Raises `ConnectionError` once it is dead, for whatever reason."""

    def __init__(self, socket: web.WebSocketResponse) -> None:
        self._socket, self._stream, self._sounds = socket, "", 0
        self._is_playing = False

    async def start(self, call: str) -> None:
        event = await self._next()
        if event.event == "connected":
            event = await self._next()
        if (event.event, event.call) != ("start", call):
            raise ConnectionError("the stream is not that of the call")
        self._stream = event.stream

    async def receive(self) -> bytes:
        """The caller's next sound, which is empty if the next event is of another kind."""
        event = await self._next()
        if event.mark == str(self._sounds):
            self._is_playing = False
        return event.sound

    async def played(self) -> None:
        while self._is_playing:
            await self.receive()

    async def play(self, sound: bytes) -> None:
        """Twilio buffers it, and sends the mark back when it has been heard."""
        self._sounds, self._is_playing = self._sounds + 1, True
        for start in range(0, len(sound), CHUNK):
            if not self._is_playing:
                return
            await self._send("media", media={"payload": base64.b64encode(sound[start : start + CHUNK]).decode()})
        await self._send("mark", mark={"name": str(self._sounds)})

    async def hush(self) -> None:
        if self._is_playing:
            self._is_playing = False
            await self._send("clear")

    async def _send(self, event: str, **fields: object) -> None:
        await self._socket.send_json({"event": event, "streamSid": self._stream, **fields})

    async def _next(self) -> Event:
        try:
            message = await self._socket.receive(PATIENCE)
            event = Event.model_validate_json(message.data) if message.type is WSMsgType.TEXT else None
        except (TimeoutError, ValueError) as error:
            raise ConnectionError("the stream stalled, or broke its protocol") from error
        if event is None or event.event == "stop":
            raise ConnectionError("the caller hung up")
        return event
