"""Stands between one seat and the game. It forwards TCP bytes unchanged and parses a copy."""

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable
from typing import Literal

from coworld_author.analysis.topics import is_small_talk
from coworld_author.evidence.episode import Frame, Sender, seat_frames
from coworld_author.harness.live import LiveEpisode
from coworld_author.harness.wire import BINARY, CLOSE, TEXT, Message, WireParser
from coworld_author.runtimes.interface import LOOPBACK

_CHUNK = 1 << 16
_PLAYER_REQUEST = re.compile(rb"GET /player[/? ]")
_STATUS_LINE = re.compile(rb"HTTP/1\.[01] (\d{3})")
_STREAM_ERRORS = (OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError)


class _Cut(Exception):
    """The scenario drops this seat now."""


class Relay:
    def __init__(self, live: LiveEpisode, slot: int, *, acts_count_as_progress: bool) -> None:
        self._live, self._acts_count = live, acts_count_as_progress
        self._recorder = live.recording(seat_frames(slot), "seat", slot)
        self.traffic = self._recorder.traffic
        self.port = 0
        self.game_port: int | None = None
        """While this is None, connections are turned away."""
        self.before_joining: Callable[[], Awaitable[object]] | None = None
        self.before_action: Callable[[], Awaitable[object]] | None = None
        self.is_time_to_drop: Callable[[Sender], bool] | None = None
        """Asked before either side's message passes. True drops the seat for good."""
        self.news = 0
        """How many of the game's frames were more than small talk; counted only for a seat that is held or dropped."""
        self.news_gap = 0.0
        self._news_at: float | None = None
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
        writers = [seat_writer]
        try:
            request = await seat_reader.readuntil(b"\r\n\r\n")
            if self.game_port is None:
                return
            plays = bool(_PLAYER_REQUEST.match(request))
            if plays and self.before_joining:
                await self.before_joining()
            game_reader, game_writer = await asyncio.open_connection(LOOPBACK, self.game_port, limit=_CHUNK)
            writers.append(game_writer)
            game_writer.write(request)
            if plays:
                response = await game_reader.readuntil(b"\r\n\r\n")
                seat_writer.write(response)
                plays = self._note_handshake(response)
            async with asyncio.TaskGroup() as directions:
                directions.create_task(self._pump(game_reader, seat_writer, "game" if plays else None))
                directions.create_task(self._pump(seat_reader, game_writer, "seat" if plays else None))
        except (*_STREAM_ERRORS, ExceptionGroup) as error:
            if isinstance(error, ExceptionGroup):
                if error.split(_Cut)[1]:
                    raise
                self.game_port = None
                self._note_close("harness")
                for writer in writers:
                    writer.transport.abort()
        finally:
            for writer in writers:
                writer.close()

    def _note_handshake(self, response: bytes) -> bool:
        status = _STATUS_LINE.match(response)
        if not status or status[1] != b"101":
            self.traffic.refused_with = int(status[1]) if status else 0
            self.traffic.refused_at = self.traffic.refused_at or self._live.now()
            return False
        if self.traffic.connected_at is None:
            self.traffic.connected_at = self._live.now()
        self._joins += 1
        self.traffic.closed_at = self.traffic.closed_by = self.traffic.close_code = None
        self._live.note_progress()
        return True

    async def _pump(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, sender: Sender | None) -> None:
        parser, join = WireParser(self._scan if sender == "game" else None), self._joins
        with contextlib.suppress(*_STREAM_ERRORS):
            while chunk := await reader.read(_CHUNK):
                if sender:
                    await self._observe(parser.feed(chunk), sender, join)
                writer.write(chunk)
                await writer.drain()
        # A seat that has joined again has not left, whenever its old socket closes.
        if sender and join == self._joins:
            self._note_close(sender)
        # Bytes already accepted are still delivered, so a last frame is not lost to the relay.
        with contextlib.suppress(OSError, RuntimeError):
            writer.write_eof()

    def _scan(self, payload: bytes) -> None:
        self._recorder.scan(payload, self._live.now())

    async def _observe(self, messages: list[Message], sender: Sender, join: int) -> None:
        has_data = any(message.opcode in (TEXT, BINARY) for message in messages)
        if has_data and self.is_time_to_drop and self.is_time_to_drop(sender):
            raise _Cut
        acts = has_data and sender == "seat"
        if acts and self.before_action:
            await self.before_action()
        now = self._live.now()
        for message in messages:
            if message.opcode == CLOSE and join == self._joins:
                self._note_close(sender, int.from_bytes(message.head[:2]) or None)
            elif message.opcode in (TEXT, BINARY):
                if sender == "game":
                    self._note_frame(message.head, now)
                kind: Literal["text", "binary"] = "text" if message.opcode == TEXT else "binary"
                self._recorder.record(Frame(now, sender, kind, message.size, message.head))
        if acts and self._acts_count:
            self._live.note_progress()

    def _note_frame(self, data: bytes, now: float) -> None:
        self._live.note_frame(data)
        if (self.before_action or self.is_time_to_drop) and not is_small_talk(data):
            self.news += 1
            self.news_gap, self._news_at = now - (self._news_at or now), now

    def _note_close(self, by: Literal["game", "seat", "harness"], code: int | None = None) -> None:
        if self.traffic.closed_at is None:
            self.traffic.closed_at, self.traffic.closed_by, self.traffic.close_code = self._live.now(), by, code
