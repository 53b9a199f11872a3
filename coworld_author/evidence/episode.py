"""Reads one episode's folder: its record, logs, results and recorded frames."""

import base64
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from coworld_author.errors import DamagedEvidenceError
from coworld_author.evidence.episode_record import EpisodeRecord

Sender = Literal["game", "seat"]
FrameKind = Literal["text", "binary"]
RECORD = "episode.json"
CONFIG = "config.json"
RESULTS = "results.json"
REPLAY = "replay"
FAILURE = "player_failure.json"
PLAYER_STATUS = "player_status.json"
GAME_STDOUT = "logs/game.stdout.log"
GAME_STDERR = "logs/game.stderr.log"
GLOBAL_FRAMES = "frames/global.jsonl"

MAX_RESULTS_BYTES = 64 * 2**20
ARTIFACT_LIMIT = 200 * 2**20
_MAX_LOG_BYTES = 4 * 2**20

_Record = TypeVar("_Record", bound=BaseModel)


@dataclass(frozen=True, slots=True)
class Frame:
    at: float
    sender: Sender
    kind: FrameKind
    size: int
    data: bytes
    cut: bool = False

    def to_line(self) -> bytes:
        fields: dict[str, object] = {"at": round(self.at, 4), "from": self.sender, "size": self.size}
        if self.kind == "text":
            fields["text"] = self.data.decode(errors="replace")
        else:
            fields["base64"] = base64.b64encode(self.data).decode()
        if self.cut:
            fields["cut"] = True
        return json.dumps(fields, ensure_ascii=False).encode() + b"\n"

    def preview(self, width: int = 200) -> str:
        shown = self.data[: width * 4].decode(errors="replace") if self.kind == "text" else self.data[:width].hex(" ")
        return shown if len(shown) <= width else shown[:width] + "…"


def read_frames(path: Path) -> Iterator[Frame]:
    if not path.is_file():
        return
    with path.open("rb") as lines:
        for line in lines:
            try:
                fields = from_json(line, cache_strings="keys")
            except ValueError:
                return  # The last line of a recording that was cut off.
            is_text = "text" in fields
            data = fields["text"].encode() if is_text else base64.b64decode(fields["base64"])
            kind: FrameKind = "text" if is_text else "binary"
            yield Frame(fields["at"], fields["from"], kind, fields["size"], data, fields.get("cut", False))


def seat_log(slot: int) -> str:
    return f"logs/policy_agent_{slot}.log"


def seat_artifact(slot: int) -> str:
    return f"policy_artifact_{slot}.zip"


def replay_server_log(source: str) -> str:
    return f"logs/replay-{source}.log"


def seat_frames(slot: int) -> str:
    return f"frames/seat_{slot}.jsonl"


@dataclass(frozen=True)
class JsonFile:
    """A JSON file's value, or why it has none."""

    value: Any = None
    error: str | None = None


class Episode:
    """An episode's record and its files, read on demand. Reading a damaged file raises `DamagedEvidenceError`."""

    def __init__(self, folder: Path, record: EpisodeRecord | None = None) -> None:
        self._folder = folder
        self.record = record or EpisodeRecord.model_validate_json((folder / RECORD).read_bytes())
        self.damage: dict[str, str] = {}
        """What is wrong with each saved file that is not as the run left it."""

    @property
    def folder(self) -> Path:
        """Whoever has the folder can read any file, so all of them must be whole."""
        for name in self.damage:
            self.path(name)
        return self._folder

    @folder.setter
    def folder(self, folder: Path) -> None:
        self._folder = folder

    def path(self, name: str) -> Path:
        if problem := self.damage.get(name):
            raise self.damaged(name, problem)
        return self._folder / name

    @property
    def name(self) -> str:
        return self.record.name

    def size(self, name: str) -> int | None:
        path = self.path(name)
        return path.stat().st_size if path.is_file() else None

    def head(self, name: str, limit: int) -> bytes:
        if self.size(name) is None:
            return b""
        with self.path(name).open("rb") as stream:
            return stream.read(limit)

    def log(self, name: str) -> str:
        """A log as text; of a very long one, its two ends."""
        size = self.size(name) or 0
        if size <= _MAX_LOG_BYTES:
            return self.head(name, size).decode(errors="replace")
        half = _MAX_LOG_BYTES // 2
        with self.path(name).open("rb") as stream:
            start = stream.read(half)
            stream.seek(-half, 2)
            return (start + b"\n[...]\n" + stream.read()).decode(errors="replace")

    def game_log(self) -> str:
        return "\n".join(filter(None, (self.log(GAME_STDOUT).rstrip("\n"), self.log(GAME_STDERR).rstrip("\n"))))

    def log_of(self, slot: int | None) -> str:
        """A seat's log, or for None the game's."""
        return self.game_log() if slot is None else self.log(seat_log(slot))

    def frames(self, name: str) -> Iterator[Frame]:
        return read_frames(self.path(name))

    def json(self, name: str) -> JsonFile | None:
        size = self.size(name)
        if size is None:
            return None
        if size == 0:
            return JsonFile(error="is empty")
        if size > MAX_RESULTS_BYTES:
            return JsonFile(error=f"is {size / 2**20:.0f} MiB, past the limit of 64 MiB")
        try:
            return JsonFile(json.loads(self.head(name, size).decode()))
        except UnicodeDecodeError as error:
            return JsonFile(error=f"is not UTF-8 (byte {error.start})")
        except (ValueError, RecursionError) as error:
            return JsonFile(error=f"is not JSON: {error}")

    def read(self, name: str, model: type[_Record]) -> _Record | None:
        """A record that the harness saved beside the episode's own. None if it saved none."""
        if (size := self.size(name)) is None:
            return None
        try:
            return model.model_validate_json(self.head(name, size))
        except ValidationError:
            raise self.damaged(name, "cannot be read") from None

    def damaged(self, name: str, problem: str) -> DamagedEvidenceError:
        return DamagedEvidenceError(f"episodes/{self._folder.name}/{name}", problem)

    @cached_property
    def results(self) -> JsonFile | None:
        return self.json(RESULTS)

    @cached_property
    def config(self) -> dict[str, Any]:
        config = self.json(CONFIG)
        return config.value if config and isinstance(config.value, dict) else {}

    @cached_property
    def scores(self) -> list[float] | None:
        """One finite number per seat, or None."""
        results = self.results.value if self.results else None
        scores = results.get("scores") if isinstance(results, dict) else None
        if not isinstance(scores, list) or len(scores) != len(self.record.seats) or not all(map(is_score, scores)):
            return None
        return scores


def is_score(value: object) -> bool:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return False
    return abs(value) < 1e308 if isinstance(value, int) else math.isfinite(value)
