"""The replay, built a frame at a time. `docs/global_protocol.md` describes its two formats."""

import json
from collections.abc import Iterator
from typing import Any

from plumbing.config import Config
from plumbing.interface import View
from plumbing.wire import encode

WHOLE_FRAMES, CHANGES = 1, 2
# The viewer adds whole numbers as JavaScript does, which is exact up to twice this.
LARGEST_EXACT = 2**52


class Replay:
    def __init__(self, config: Config, ticks_per_second: float | None = None) -> None:
        """A game on a clock has thousands of frames that differ little, so it keeps only what changed."""
        self._config = config
        self._ticks_per_second = ticks_per_second
        self._entries: list[Any] = []
        self.latest: View = {}

    def add(self, frame: View) -> None:
        # Copied, because a view may share lists with the state that later turns change.
        frame = json.loads(encode(frame))
        self._entries.append(change(self.latest, frame) if self._ticks_per_second and self._entries else frame)
        self.latest = frame

    def whole(self) -> View:
        config = self._config
        about = {"names": config.names, "seed": config.seed, "config": config.rules}
        if not self._ticks_per_second:
            return {"format": WHOLE_FRAMES, **about, "frames": self._entries}
        play = {"opening": self._entries[0], "changes": self._entries[1:], "scores": self.latest["scores"]}
        return {"format": CHANGES, **about, "ticks_per_second": self._ticks_per_second, **play}


def frames_of(replay: View) -> Iterator[View]:
    """Every frame of a replay in either format. Frames share what did not change, so copy one before altering it."""
    if replay["format"] == WHOLE_FRAMES:
        yield from replay["frames"]
        return
    yield (frame := replay["opening"])
    for entry in replay["changes"]:
        yield (frame := changed(frame, entry))


def change(old: Any, new: Any) -> Any:
    """How one JSON value became another: a number to add, an object of changes by key or index, or `[new]`."""
    if type(old) is type(new) is int and max(abs(old), abs(new)) <= LARGEST_EXACT:
        return new - old
    if type(old) is type(new) and isinstance(new, list | dict) and _keys(old) == _keys(new):
        members = {str(key): change(old[key], new[key]) for key in _keys(new) if not _same(old[key], new[key])}
        if len(encode(members)) < len(encode([new])):
            return members
    return [new]


def changed(old: Any, entry: Any) -> Any:
    """The reverse of `change`."""
    if isinstance(entry, int):
        return old + entry
    if isinstance(entry, list):
        return entry[0]
    new = old.copy()
    for name, member in entry.items():
        key = int(name) if isinstance(old, list) else name
        new[key] = changed(old[key], member)
    return new


def _keys(value: list[Any] | dict[str, Any]) -> list[Any]:
    return list(range(len(value)) if isinstance(value, list) else value)


def _same(old: object, new: object) -> bool:
    # To Python alone, 1, 1.0 and True are equal.
    return old == new and repr(old) == repr(new)
