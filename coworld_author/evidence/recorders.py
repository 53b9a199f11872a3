"""Writes logs and frame recordings: scanned whole, then redacted and capped."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable
from pathlib import Path

from coworld_author.evidence.episode_record import Surface, Traffic
from coworld_author.evidence.frames import Frame
from coworld_author.evidence.watchlist import Watchlist

LOG_HEAD_BYTES = 2 * 2**20
LOG_TAIL_BYTES = 256 * 2**10
FRAME_BYTES = 2**20
RECORDING_BYTES = 8 * 2**20

_LONGEST_LINE = 1 << 16
# A crash in the middle of a long log is kept although its surroundings are not.
_CRASH_MARKERS = (b"Traceback (most", b"panic", b"Exception in thread", b"unhandled", b"Uncaught")
_CRASHES_KEPT = 5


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
