"""Writes logs and frame recordings: scanned whole for watched values, then redacted and capped."""

import contextlib
import re
import secrets
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from coworld_author.evidence.episode import Frame
from coworld_author.evidence.episode_record import Sighting, Surface, Traffic
from coworld_author.evidence.spellings import SHORTEST_SECRET, Needles, Span, spellings_of

# Tokens have the official length and a shape of their own, so a saved replay can be masked without storing them.
_TOKEN_PREFIX = "cwaT"
TOKEN_SHAPE = re.compile(rf"{_TOKEN_PREFIX}[\w-]{{18}}".encode())

_CONTEXT = 60
LOG_HEAD_BYTES = 2 * 2**20
LOG_TAIL_BYTES = 256 * 2**10
FRAME_BYTES = 2**20
RECORDING_BYTES = 8 * 2**20

_LONGEST_LINE = 1 << 16
# A crash in the middle of a long log is kept although its surroundings are not.
_CRASH_MARKERS = (b"Traceback (most", b"panic", b"Exception in thread", b"unhandled", b"Uncaught")
_CRASHES_KEPT = 5
_MOST_TIMES = 100


def new_token() -> str:
    return _TOKEN_PREFIX + secrets.token_urlsafe(18)[:18]


@dataclass(frozen=True)
class Watched:
    value: Literal["token", "seed", "secret", "seat-output"]
    label: str
    needle: bytes
    owner: int | None = None


@dataclass
class _Mask:
    start: int
    end: int
    label: str


class Watchlist:
    """Shared by an episode's log threads and its event loop. A secret is known in all its spellings."""

    def __init__(self) -> None:
        self._watched: list[tuple[Watched, Needles]] = []
        self._sightings: dict[tuple[str, Surface, int | None], Sighting] = {}
        self._lock = threading.Lock()
        self.longest = 0
        self.spans_lines = False

    def add(self, watched: Watched) -> None:
        if len(watched.needle) >= SHORTEST_SECRET or watched.value == "seed":
            needles = spellings_of(watched.needle) if watched.value == "secret" else Needles([watched.needle])
            self._watched.append((watched, needles))
            self.longest = max(self.longest, needles.longest)
            self.spans_lines |= needles.spans_lines

    @property
    def kinds(self) -> list[str]:
        return sorted({watched.value for watched, _ in self._watched})

    @property
    def sightings(self) -> list[Sighting]:
        with self._lock:
            return list(self._sightings.values())

    def _found(self, data: bytes) -> Iterator[tuple[Watched, list[Span]]]:
        has_token = _TOKEN_PREFIX.encode() in data
        for watched, needles in self._watched:
            if (has_token or watched.value != "token") and (spans := needles.find(data)):
                yield watched, spans

    def scan(self, data: bytes, surface: Surface, viewer: int | None = None, at: float | None = None) -> None:
        for watched, spans in self._found(data):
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
                    excerpt=self._excerpt(data, *min(spans)),
                )

    def _excerpt(self, data: bytes, start: int, end: int) -> str:
        line_start, line_end = data.rfind(b"\n", 0, start) + 1, data.find(b"\n", end)
        left = max(line_start, start - _CONTEXT)
        right = min(len(data) if line_end < 0 else line_end, end + _CONTEXT)
        # Masks are looked for with a margin, so that the cut cannot leave half of a secret.
        offset = max(0, left - self.longest)
        around = data[offset : right + self.longest]
        shown = _with_labels(around, self._masks(around, stumps=True), left - offset, right - offset)
        return ("..." if left > line_start else "") + shown.decode(errors="replace")

    def scan_stream(self, chunks: Iterable[bytes], surface: Surface) -> None:
        carry = b""
        for chunk in chunks if self._watched else ():
            data = carry + chunk
            self.scan(data, surface)
            carry = data[-self.longest :]

    def _masks(self, data: bytes, *, stumps: bool = False) -> list[_Mask]:
        found = [(watched, spans) for watched, spans in self._found(data) if watched.value in ("token", "secret")]
        if stumps:
            found += [(each, needles.find_stumps(data)) for each, needles in self._watched if each.value == "secret"]
        return _joined(found)

    def redact(self, data: bytes) -> bytes:
        """Put its label in place of each token and secret."""
        masks = self._masks(data)
        return _with_labels(data, masks, 0, len(data)) if masks else data

    def redact_text(self, text: str) -> str:
        """As `redact`, for a message that may already have been shortened in the middle of a secret."""
        data = text.encode(errors="backslashreplace")
        masks = self._masks(data, stumps=True)
        return _with_labels(data, masks, 0, len(data)).decode(errors="replace") if masks else text

    def blank(self, data: bytes) -> bytes:
        """As `redact`, but nothing moves, and a number stays a number."""
        blanked = bytearray(data)
        for mask in self._masks(data):
            size, label = mask.end - mask.start, f"<{mask.label}>".encode()
            if data[mask.start : mask.end].isdigit():
                blanked[mask.start : mask.end] = b"9" * size
            else:
                blanked[mask.start : mask.end] = label.ljust(size, b"*") if len(label) <= size else b"*" * size
        return bytes(blanked)

    def safe_cut(self, data: bytes) -> int:
        """Where a stream may be cut so that no watched value is split, even by bytes yet to come."""
        cut = max(0, len(data) - self.longest)
        for run in _joined(self._found(data)):
            if run.start < cut < run.end:
                # A value that overlaps itself without end must not be held back for ever.
                return run.start if cut - run.start < _LONGEST_LINE else cut
        return cut


def _joined(found: Iterable[tuple[Watched, list[Span]]]) -> list[_Mask]:
    """Places that overlap become one, so that masking one value cannot leave a part of another."""
    places = [_Mask(start, end, watched.label) for watched, spans in found for start, end in spans]
    joined: list[_Mask] = []
    for place in sorted(places, key=lambda place: (place.start, -place.end)):
        if joined and place.start < joined[-1].end:
            joined[-1].end = max(joined[-1].end, place.end)
        else:
            joined.append(place)
    return joined


def _with_labels(data: bytes, masks: list[_Mask], start: int, end: int) -> bytes:
    """`data[start:end]`, with a label for each mask that reaches into it."""
    parts, done = [], start
    for mask in masks:
        if mask.end > start and mask.start < end:
            parts += [data[done : mask.start], f"<{mask.label}>".encode()]
            done = mask.end
    return b"".join([*parts, data[done:end]])


class CappedFile:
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
        self._file, self._watchlist, self._clock = CappedFile(path), watchlist, clock
        self._surface, self._viewer = surface, viewer
        self._lock = threading.Lock()
        self._pending = b""
        self._tail: deque[bytes] = deque()
        self._tail_size = self._omitted = self._crashes = 0
        self.size = 0
        self.times: list[tuple[int, float]] = []
        """How many bytes of the file had come by when. A busy log's are thinned, which can only make a line later."""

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
            if len(self.times) >= _MOST_TIMES:
                self.times[_MOST_TIMES // 2 :] = self.times[_MOST_TIMES // 2 + 1 :: 2]
            self.times.append((self._file.written, round(self._clock(), 4)))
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
        self._file, self._watchlist = CappedFile(path), watchlist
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
