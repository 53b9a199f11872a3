"""Finds planted and secret values in what an episode produces, and hides the secret ones."""

import re
import secrets
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from coworld_author.evidence.episode_record import Sighting, Surface

# Tokens have the official length and a shape of their own, so a saved replay can be masked without storing them.
_TOKEN_PREFIX = "cwaT"
TOKEN_SHAPE = re.compile(rf"{_TOKEN_PREFIX}[\w-]{{18}}".encode())

_CONTEXT = 60
_SHORTEST_SECRET = 6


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
