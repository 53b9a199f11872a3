"""Writes logs and frame recordings: scanned whole for watched values, then redacted and capped."""

import contextlib
import re
import secrets
import threading
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from coworld_author.evidence.episode import Frame
from coworld_author.evidence.episode_record import Sighting, Surface, Traffic

# Tokens have the official length and a shape of their own, so a saved replay can be masked without storing them.
_TOKEN_PREFIX = "cwaT"
TOKEN_SHAPE = re.compile(rf"{_TOKEN_PREFIX}[\w-]{{18}}".encode())

_CONTEXT = 60
_SHORTEST_SECRET = 6
LOG_HEAD_BYTES = 2 * 2**20
LOG_TAIL_BYTES = 256 * 2**10
FRAME_BYTES = 2**20
RECORDING_BYTES = 8 * 2**20

_LONGEST_LINE = 1 << 16
# A crash in the middle of a long log is kept although its surroundings are not.
_CRASH_MARKERS = (b"Traceback (most", b"panic", b"Exception in thread", b"unhandled", b"Uncaught")
_CRASHES_KEPT = 5


def new_token() -> str:
    return _TOKEN_PREFIX + secrets.token_urlsafe(18)[:18]


@dataclass(frozen=True)
class Watched:
    value: Literal["token", "seed", "secret", "seat-output"]
    label: str
    needle: bytes
    owner: int | None = None


class Watchlist:
    """Shared by an episode's log threads and its event loop."""

    def __init__(self) -> None:
        self._watched: list[Watched] = []
        self._sightings: dict[tuple[str, Surface, int | None], Sighting] = {}
        self._lock = threading.Lock()
        self.longest = 0

    def add(self, watched: Watched) -> None:
        if len(watched.needle) >= _SHORTEST_SECRET or watched.value == "seed":
            self._watched.append(watched)
            self.longest = max(self.longest, len(watched.needle))

    @property
    def kinds(self) -> list[str]:
        return sorted({watched.value for watched in self._watched})

    @property
    def sightings(self) -> list[Sighting]:
        with self._lock:
            return list(self._sightings.values())

    def _present(self, data: bytes) -> list[Watched]:
        has_token = _TOKEN_PREFIX.encode() in data
        return [item for item in self._watched if (has_token or item.value != "token") and item.needle in data]

    def scan(self, data: bytes, surface: Surface, viewer: int | None = None, at: float | None = None) -> None:
        for watched in self._present(data):
            index = _find(data, watched)
            if index < 0:
                continue
            with self._lock:
                if sighting := self._sightings.get((watched.label, surface, viewer)):
                    sighting.count += 1
                    continue
                self._sightings[watched.label, surface, viewer] = Sighting(
                    value=watched.value,
                    label=watched.label,
                    owner=watched.owner,
                    surface=surface,
                    viewer=viewer,
                    at=at,
                    excerpt=self._excerpt(data, index, watched),
                )

    def _excerpt(self, data: bytes, index: int, watched: Watched) -> str:
        # Redacted with a wide margin first, so that the cut cannot leave half of a secret.
        margin, end = _CONTEXT + self.longest, index + len(watched.needle)
        line = self.redact(data[max(0, index - margin) : index]).rpartition(b"\n")[2]
        before = line if len(line) <= _CONTEXT else b"..." + line[-_CONTEXT:]
        after = self.redact(data[end : end + margin])[:_CONTEXT].partition(b"\n")[0]
        return (before + self.redact(watched.needle) + after).decode(errors="replace")

    def scan_stream(self, chunks: Iterable[bytes], surface: Surface) -> None:
        carry = b""
        for chunk in chunks if self._watched else ():
            self.scan(carry + chunk, surface)
            carry = chunk[-self.longest :]

    def redact(self, data: bytes) -> bytes:
        for watched in self._present(data):
            if watched.value in ("token", "secret"):
                data = data.replace(watched.needle, f"<{watched.label}>".encode())
        return data

    def safe_cut(self, data: bytes) -> int:
        """Where a stream may be cut so that no watched value is split, even by bytes yet to come."""
        cut = max(0, len(data) - self.longest)
        for watched in self._watched:
            start = data.find(watched.needle, max(0, cut - len(watched.needle) + 1))
            if 0 <= start < cut:
                cut = start
        return cut

    @property
    def spans_lines(self) -> bool:
        return any(b"\n" in watched.needle for watched in self._watched)


def _find(data: bytes, watched: Watched) -> int:
    if watched.value == "seed" and watched.needle.isdigit():
        match = re.search(rb"(?<![\d.])" + watched.needle + rb"(?!\d)", data)
        return match.start() if match else -1
    return data.find(watched.needle)


class _CappedFile:
    """Remembers a failed write instead of raising it in a pump thread."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._stream = path.open("wb", buffering=0)
        self.written = 0
        self.error: OSError | None = None

    def write(self, data: bytes) -> None:
        self.written += len(data)
        try:
            while data and not self._stream.closed:
                data = data[self._stream.write(data) :]
        except OSError as error:
            self.error = error

    @property
    def closed(self) -> bool:
        return self._stream.closed

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._stream.close()


class LogRecorder:
    """Keeps the start and the end of a log of any length in bounded memory."""

    def __init__(
        self, path: Path, watchlist: Watchlist, surface: Surface, viewer: int | None, clock: Callable[[], float]
    ) -> None:
        self._file, self._watchlist, self._clock = _CappedFile(path), watchlist, clock
        self._surface, self._viewer = surface, viewer
        self._lock = threading.Lock()
        self._pending = b""
        self._tail: deque[bytes] = deque()
        self._tail_size = self._omitted = self._crashes = 0
        self.size = 0

    @property
    def error(self) -> OSError | None:
        return self._file.error

    def write(self, chunk: bytes) -> None:
        with self._lock:
            if self._file.closed:
                return
            self.size += len(chunk)
            data = self._pending + chunk
            cut = 0 if self._watchlist.spans_lines else data.rfind(b"\n") + 1
            if len(data) - cut > _LONGEST_LINE:
                cut = self._watchlist.safe_cut(data)
            self._pending = data[cut:]
            self._take(data[:cut])

    def _take(self, lines: bytes) -> None:
        if not lines:
            return
        self._watchlist.scan(lines, self._surface, self._viewer, self._clock())
        lines = self._watchlist.redact(lines)
        if self._file.written < LOG_HEAD_BYTES:
            self._file.write(lines)
            return
        self._tail.append(lines)
        self._tail_size += len(lines)
        while self._tail_size - len(self._tail[0]) >= LOG_TAIL_BYTES:
            dropped = self._tail.popleft()
            self._tail_size -= len(dropped)
            self._omit(dropped)

    def _omit(self, lines: bytes) -> None:
        self._omitted += len(lines)
        if self._crashes >= _CRASHES_KEPT:
            return
        for marker in _CRASH_MARKERS:
            if (index := lines.find(marker)) >= 0:
                start = max(lines.rfind(b"\n", 0, index) + 1, index - 200)
                passage = (lines[start : start + 4096] + self._tail[0][:4096])[:4096]
                self._omitted -= len(lines[start : start + 4096])
                self._mark_omission()
                self._file.write(passage)
                self._crashes += 1
                return

    def _mark_omission(self) -> None:
        if self._omitted:
            self._file.write(f"\n[coworld-author left out about {self._omitted:,} bytes here]\n".encode())
            self._omitted = 0

    def close(self) -> None:
        with self._lock:
            self._take(self._pending)
            self._mark_omission()
            self._file.write(b"".join(self._tail))
            self._pending = b""
            self._tail.clear()
            self._file.close()


class FrameRecorder:
    """Counts every message on one socket and keeps the first few megabytes."""

    def __init__(self, path: Path, watchlist: Watchlist, surface: Surface, viewer: int | None) -> None:
        self._file, self._watchlist = _CappedFile(path), watchlist
        self._surface, self._viewer = surface, viewer
        self.traffic = Traffic()

    @property
    def error(self) -> OSError | None:
        return self._file.error

    def scan(self, data: bytes, at: float) -> None:
        """Search what the game sent; a seat may say what it likes."""
        self._watchlist.scan(data, self._surface, self._viewer, at)

    def record(self, frame: Frame) -> None:
        traffic = self.traffic
        if frame.sender == "game":
            traffic.received += 1
            traffic.last_received_at = frame.at
            traffic.largest_frame = max(traffic.largest_frame, frame.size)
            if traffic.first_received_at is None:
                traffic.first_received_at = frame.at
        else:
            traffic.sent += 1
            traffic.last_sent_at = frame.at
            if traffic.first_sent_at is None:
                traffic.first_sent_at = frame.at
        if self._file.written >= RECORDING_BYTES:
            traffic.capped = True
            return
        cut = frame.size > FRAME_BYTES
        kept = frame.data[:FRAME_BYTES]
        kept = self._watchlist.redact(kept[: self._watchlist.safe_cut(kept)] if cut else kept)
        self._file.write(Frame(frame.at, frame.sender, frame.kind, frame.size, kept, cut).to_line())

    def close(self) -> None:
        self._file.close()
