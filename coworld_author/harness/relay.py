"""Stands between one seat and the game. It forwards TCP bytes and parses a copy, and filters may step in."""

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Literal

from websockets import frames

from coworld_author.evidence.episode import Frame, Sender, seat_frames
from coworld_author.evidence.recorders import FRAME_BYTES
from coworld_author.harness.rejoining import STREAM_ERRORS, GameLine, Rejoining, status_of
from coworld_author.harness.supervisor import Supervisor
from coworld_author.harness.wire import BINARY, CLOSE, TEXT, Message, WireParser
from coworld_author.runtimes.interface import LOOPBACK

_CHUNK = 1 << 16
_PLAYER_REQUEST = re.compile(rb"GET /player[/? ]")
_EXTENSIONS = re.compile(rb"(?im)^Sec-WebSocket-Extensions:.*\n")

_Reader = asyncio.StreamReader | GameLine
_Writer = asyncio.StreamWriter | GameLine


Filter = Callable[[Sender, Message], Awaitable[Sequence[Message]]]
"""Sees each text or binary message, and returns those to deliver in its place.

So it passes one by returning `[message]`, holds it by waiting first, and replaces it with `message.with_payload(...)`.
A message past `FRAME_BYTES`, or with a control frame inside it, is already partly delivered and cannot be replaced.
"""


class Cut(Exception):
    """Raised by a filter to drop the seat for good."""


class Relay:
    def __init__(self, live: Supervisor, slot: int, filters: Sequence[Filter], *, acts_count_as_progress: bool) -> None:
        self._live, self._filters, self._acts_count = live, filters, acts_count_as_progress
        self._recorder = live.recording(seat_frames(slot), "seat", slot)
        self.traffic = self._recorder.traffic
        self.port = 0
        self.game_port: int | None = None
        """While this is None, connections are turned away."""
        self.before_joining: Callable[[], Awaitable[object]] | None = None
        self.expected_query: Sequence[str] = ()
        self.rejoining: Rejoining | None = None
        """Set before the seat connects, to be given a `line`."""
        self.line: GameLine | None = None
        self._joins = 0
        self._server: asyncio.Server | None = None

    async def open(self) -> None:
        self._server = await asyncio.start_server(self._accept, self._live.runtime.harness_bind, 0, limit=_CHUNK)
        self.port = self._server.sockets[0].getsockname()[1]

    def close(self) -> None:
        if self._server:
            self._server.close()

    @property
    def answered(self) -> bool:
        return self.traffic.connected_at is not None or self.traffic.refused_with is not None

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.traffic.reached = True
        self._live.spawn(self._serve(reader, writer))

    async def _serve(self, seat_reader: asyncio.StreamReader, seat_writer: asyncio.StreamWriter) -> None:
        writers, line = [seat_writer], None
        try:
            request = await seat_reader.readuntil(b"\r\n\r\n")
            if self.game_port is None:
                return
            plays = bool(_PLAYER_REQUEST.match(request))
            if plays:
                self.traffic.changed_its_url = not all(part.encode() in request for part in self.expected_query)
                self.traffic.added_query = self._added_query(request)
            if plays and self.before_joining:
                await self.before_joining()
            game_reader, game_writer = await asyncio.open_connection(LOOPBACK, self.game_port, limit=_CHUNK)
            writers.append(game_writer)
            # Compression carries state from one message to the next, which a replaced message would break.
            request = _EXTENSIONS.sub(b"", request) if self._filters else request
            game_writer.write(request)
            if plays:
                response = await game_reader.readuntil(b"\r\n\r\n")
                seat_writer.write(response)
                plays = self._note_handshake(response)
            if plays and self.rejoining:
                line = self.line = GameLine(game_reader, game_writer, request, self.game_port, self.rejoining)
            async with asyncio.TaskGroup() as directions:
                directions.create_task(self._pump(line or game_reader, seat_writer, "game" if plays else None))
                directions.create_task(self._pump(seat_reader, line or game_writer, "seat" if plays else None))
        except (*STREAM_ERRORS, ExceptionGroup) as error:
            if isinstance(error, ExceptionGroup):
                if error.split(Cut)[1]:
                    raise
                self.game_port = None
                self._note_close("harness")
                for writer in writers:
                    writer.transport.abort()
        finally:
            for writer in writers:
                writer.close()
            if line:
                line.close()

    async def say(self, *messages: Message) -> bool:
        """Send these as the seat, on its `line`. Return False if the game can no longer be reached."""
        if self.line is None or not await self.line.wait_until_up():
            return False
        self._observe(list(messages), "seat", self._joins)
        self.line.write(b"".join(serialized(message, "seat") for message in messages))
        return True

    def _added_query(self, request: bytes) -> str:
        parts = request.split(b" ")[1].partition(b"?")[2].split(b"&")
        added = b"".join(b"&" + part for part in parts if part and part.decode("latin-1") not in self.expected_query)
        return self._live.watchlist.redact(added).decode(errors="replace")

    def _note_handshake(self, response: bytes) -> bool:
        if (status := status_of(response)) != 101:
            self.traffic.refused_with = status
            self.traffic.refused_at = self.traffic.refused_at or self._live.now()
            return False
        if self.traffic.connected_at is None:
            self.traffic.connected_at = self._live.now()
        self._joins += 1
        self.traffic.closed_at = self.traffic.closed_by = self.traffic.close_code = None
        self._live.note_progress()
        return True

    async def _pump(self, reader: _Reader, writer: _Writer, sender: Sender | None) -> None:
        parser, join = WireParser(self._scan if sender == "game" else None), self._joins
        with contextlib.suppress(*STREAM_ERRORS):
            if sender and self._filters:
                await self._pump_messages(reader, writer, parser, sender, join)
            while chunk := await reader.read(_CHUNK):
                if sender:
                    self._observe(parser.feed(chunk), sender, join)
                writer.write(chunk)
                await writer.drain()
        # A seat that has joined again has not left, whenever its old socket closes.
        if sender and join == self._joins:
            self._note_close(sender)
        # Bytes already accepted are still delivered, so a last frame is not lost to the relay.
        with contextlib.suppress(OSError, RuntimeError):
            writer.write_eof()

    async def _pump_messages(
        self, reader: _Reader, writer: _Writer, parser: WireParser, sender: Sender, join: int
    ) -> None:
        """Keep each message's bytes back until the filters have seen it."""
        kept, forwarded = b"", 0
        while chunk := await reader.read(_CHUNK):
            kept += chunk
            for message in parser.feed(chunk):
                start, end = message.span
                raw, kept = kept[: end - forwarded], kept[end - forwarded :]
                delivered = await self._filtered(message, sender)
                if delivered != [message] and start == forwarded:
                    raw = b"".join(serialized(each, sender) for each in delivered)
                else:
                    delivered = [message]
                self._observe(delivered, sender, join)
                # Many messages may be left when the other side goes, and asyncio prints a line for each that is sent.
                if isinstance(writer, GameLine) or not writer.is_closing():
                    writer.write(raw)
                forwarded = end
            if len(kept) > FRAME_BYTES or parser.lost:
                writer.write(kept)
                kept, forwarded = b"", forwarded + len(kept)
            await writer.drain()
        writer.write(kept)

    async def _filtered(self, message: Message, sender: Sender) -> list[Message]:
        messages = [message]
        for apply in self._filters if message.opcode in (TEXT, BINARY) else ():
            messages = [result for each in messages for result in await apply(sender, each)]
        return messages

    def _scan(self, payload: bytes) -> None:
        self._recorder.scan(payload, self._live.now())

    def _observe(self, messages: list[Message], sender: Sender, join: int) -> None:
        now = self._live.now()
        for message in messages:
            if message.opcode == CLOSE and join == self._joins:
                self._note_close(sender, int.from_bytes(message.head[:2]) or None)
            elif message.opcode in (TEXT, BINARY):
                if sender == "game":
                    self._live.note_frame(message.head)
                elif self._acts_count:
                    self._live.note_progress()
                kind: Literal["text", "binary"] = "text" if message.opcode == TEXT else "binary"
                self._recorder.record(Frame(now, sender, kind, message.size, message.head))

    def _note_close(self, by: Literal["game", "seat", "harness"], code: int | None = None) -> None:
        if self.traffic.closed_at is None:
            self.traffic.closed_at, self.traffic.closed_by, self.traffic.close_code = self._live.now(), by, code


def serialized(message: Message, sender: Sender) -> bytes:
    return frames.Frame(frames.Opcode(message.opcode), message.head).serialize(mask=sender == "seat")
