"""Tells whether a saved folder's files are still those that the run wrote."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from coworld_author.evidence.episode import CONFIG, GLOBAL_FRAMES, REPLAY, RESULTS, Episode, seat_frames
from coworld_author.evidence.terms import Ending

_CHANGED = "has changed since the run"


def file_digests(folder: Path, paths: Iterable[Path]) -> dict[str, str]:
    """Each file's SHA-256, by its path within the folder. Hidden files are a desktop's, never evidence."""
    files = (path for path in sorted(paths) if path.is_file() and not path.name.startswith("."))
    return {path.relative_to(folder).as_posix(): _digest(path) for path in files}


def record_digest(fields: Mapping[str, Any]) -> str:
    """The SHA-256 of a record's other fields, however its JSON is laid out."""
    others = {name: value for name, value in fields.items() if name != "digest"}
    return hashlib.sha256(json.dumps(others, sort_keys=True).encode()).hexdigest()


def damage_by_digests(folder: Path, digests: Mapping[str, str]) -> dict[str, str]:
    """What is wrong with each file that is not as it was, by its path within the folder."""
    damage = {}
    for name, digest in digests.items():
        try:
            if not (folder / name).is_file():
                damage[name] = "is missing"
            elif _digest(folder / name) != digest:
                damage[name] = _CHANGED
        except OSError as error:
            damage[name] = f"cannot be read ({error.strerror})"
    return damage


def damage_by_record(episode: Episode) -> dict[str, str]:
    """Earlier releases saved no digests, but an episode's record has its files' sizes and its messages' counts."""
    record, damage = episode.record, {}
    for name in (RESULTS, REPLAY):
        file = record.files.get(name)
        if file and file.size and not file.problem and episode.size(name) != file.size:
            damage[name] = "is missing" if episode.size(name) is None else _CHANGED
    config = episode.json(CONFIG)
    if record.origin == "local" and record.ending == Ending.FINISHED and (config is None or config.error):
        damage[CONFIG] = "is missing" if config is None else _CHANGED
    sockets = {GLOBAL_FRAMES: record.spectator} | {seat_frames(seat.slot): seat.traffic for seat in record.seats}
    for name, traffic in sockets.items():
        if traffic and not traffic.capped and sum(1 for _ in episode.frames(name)) < traffic.sent + traffic.received:
            damage[name] = "is missing" if episode.size(name) is None else _CHANGED
    return damage


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
