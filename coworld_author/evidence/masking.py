"""Takes secrets out of what did not pass through a recorder: the game's files, and our own records.

Checks quote and shorten what they read, and a run that is judged again no longer knows the secrets. So they are
masked in the evidence itself, before any check reads it.
"""

import contextlib
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from coworld_author.evidence import episode as names
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.output import replacing, write_atomically, write_record
from coworld_author.evidence.recorders import Watchlist
from coworld_author.evidence.unpacking import unpacked_chunks

_JSON_STRING = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"')
_GZIP = b"\x1f\x8b"
# Fields that name our own things, or hold the author's files. Masking one would cut a link.
_LEFT_ALONE = {
    *("id", "name", "episode", "also_in", "blocked_by", "file", "output_dir"),
    *("project", "settings", "profile", "study"),
}


def mask_files(episode: Episode, secrets: Watchlist) -> None:
    """Overwrite secrets in what the game wrote. Lengths stay, so a binary file still opens."""
    for name in {names.RESULTS, names.REPLAY, names.FAILURE, names.PLAYER_STATUS, *episode.record.files}:
        path = episode.folder / name
        if path.suffix == ".zip" or not path.is_file() or not _holds_a_secret(path, secrets):
            continue
        if path.suffix == ".json" and path.stat().st_size <= names.MAX_RESULTS_BYTES:
            write_atomically(path, _blanked_json(path.read_bytes(), secrets))
        else:
            _blank_stream(path, secrets)


def mask_records(episode: Episode, secrets: Watchlist) -> None:
    """Mask an episode's record, and what the browser saw of it."""
    from coworld_author.evidence.browser import BROWSER_RECORD, browser_record

    for name, record in ((names.RECORD, episode.record), (BROWSER_RECORD, browser_record(episode))):
        if record and mask_record(record, secrets):
            write_record(episode.folder / name, record)


def mask_record(record: BaseModel, secrets: Watchlist) -> bool:
    """Mask every text in a record, in place, and say whether any changed."""
    before = record.model_dump()
    for name, value in list(record):
        if name not in _LEFT_ALONE and (masked := _masked(value, secrets)) != value:
            # A field that takes only our own words refuses the mask, and holds no secret.
            with contextlib.suppress(ValidationError):
                record.__pydantic_validator__.validate_assignment(record, name, masked)
    return record.model_dump() != before


def _masked(value: Any, secrets: Watchlist) -> Any:
    if isinstance(value, str):
        return secrets.redact_text(value)
    if isinstance(value, list):
        return [_masked(item, secrets) for item in value]
    if isinstance(value, dict):
        return {key: _masked(item, secrets) for key, item in value.items()}
    if isinstance(value, BaseModel):
        mask_record(value, secrets)
    return value


def _pieces(chunks: Iterable[bytes], secrets: Watchlist) -> Iterator[bytes]:
    """The same bytes, cut where no secret is split."""
    pending = b""
    for chunk in chunks:
        pending += chunk
        cut = secrets.safe_cut(pending)
        yield pending[:cut]
        pending = pending[cut:]
    yield pending


def _holds_a_secret(path: Path, secrets: Watchlist) -> bool:
    return any(secrets.blank(piece) != piece for piece in _pieces(unpacked_chunks(path), secrets))


def _blanked_json(data: bytes, secrets: Watchlist) -> bytes:
    blanked = secrets.blank(data)
    if _is_json(blanked) or not _is_json(data):
        return blanked

    # The secret is itself JSON, and was written as part of the document. Only its strings can go.
    def blank_if_touched(string: re.Match[bytes]) -> bytes:
        is_touched = blanked[string.start() : string.end()] != string[0]
        return b'"' + b"*" * (len(string[0]) - 2) + b'"' if is_touched else string[0]

    return _JSON_STRING.sub(blank_if_touched, data)


def _is_json(data: bytes) -> bool:
    try:
        json.loads(data)
    except (ValueError, RecursionError):
        return False
    return True


def _blank_stream(path: Path, secrets: Watchlist) -> None:
    """A compressed file is compressed again in the same way."""
    with path.open("rb") as original:
        start = original.read(len(_GZIP))
    is_compressed = not next(unpacked_chunks(path), b"").startswith(start)
    packer = zlib.compressobj(wbits=zlib.MAX_WBITS | 16 if start == _GZIP else zlib.MAX_WBITS)
    with replacing(path) as partial, partial.open("wb") as copy:
        for piece in _pieces(unpacked_chunks(path), secrets):
            blanked = secrets.blank(piece)
            copy.write(packer.compress(blanked) if is_compressed else blanked)
        if is_compressed:
            copy.write(packer.flush())
