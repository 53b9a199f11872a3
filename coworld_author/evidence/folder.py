"""A whole output folder: `evidence.json`, which holds what was observed outside the episodes, and the episodes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError

from coworld_author.errors import UsageError
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import Observation, Probe
from coworld_author.evidence.hosted_record import HostedRecord, row_of
from coworld_author.evidence.terms import Capability, Kind, Need

Pointer = list[str | int]

BUNDLED_IMAGE_LIMIT = 512 * 2**20
RUN_RECORD = "evidence.json"
MANIFEST_COPY = "coworld_manifest.json"
EPISODES = "episodes"


class ImageRecord(Observation):
    reference: str
    used_at: list[Pointer]
    problem: str | None = None
    """Why the image could not be had."""
    registry_unreachable: bool = False
    id: str = ""
    platform: str = ""
    size: int = 0
    packed_size: int | None = None
    """Its size as upload compresses it; measured only when that could matter, and only as far as the limit."""
    user: str = ""
    credentials: list[str] = Field(default_factory=list)
    """Where in its settings or history a credential shows; never the credential."""

    @property
    def is_large_player_image(self) -> bool:
        return self.size > BUNDLED_IMAGE_LIMIT and any(pointer[:1] == ["player"] for pointer in self.used_at)


class BuildRecord(Observation):
    ok: bool
    message: str = ""
    remedy: str = ""
    log: str = ""
    seconds: float = 0.0


class LinkRecord(Observation):
    url: str
    used_at: Pointer
    status: int | None = None
    error: str | None = None


class CommissionerRecord(Observation):
    index: int
    reply: Probe
    log: str = ""


class Unplayed(Observation):
    """A scenario that was wanted and not played."""

    name: str
    kinds: list[Kind]
    reason: str
    applies: bool = True


class Collected(Observation):
    """A run's selection of checks, and what was collected for them."""

    select: list[str]
    ignore: list[str]
    kinds: list[Kind]
    needs: list[Need]


class RunRecord(Observation):
    format: Literal[1] = 1
    command: str
    invocation: list[str] = Field(default_factory=list)
    """The start of a command line that plays this run's scenarios again."""
    started: str = ""
    seconds: float = 0.0
    runtime: str = ""
    runtime_note: str = ""
    capabilities: set[Capability] | None = None
    """What the runtime could do; None until one was chosen."""
    manifest_sha256: str = ""
    timeout_seconds: float = 60.0
    settings: dict[str, Any] = Field(default_factory=dict)
    """The project's settings as they applied."""
    profile: dict[str, Any] | None = None
    """All that was declared or guessed about the game: each `value` with its `source`."""
    project: dict[str, Any] | None = None
    """What checks read of the project: a `manifest.saved.SavedProject`. The first release did not save it."""
    collected: Collected | None = None
    obstacle: str | None = None
    """What on this machine kept the run from finishing."""
    not_played: str | None = None
    """What in the project kept any episode from being played."""
    build: BuildRecord | None = None
    images: list[ImageRecord] | None = None
    links: list[LinkRecord] | None = None
    commissioners: list[CommissionerRecord] = Field(default_factory=list)
    episodes: list[str] = Field(default_factory=list)
    unplayed: list[Unplayed] = Field(default_factory=list)
    hosted: HostedRecord | None = None


@dataclass
class Evidence:
    folder: Path
    run: RunRecord
    attempts: list[Episode] = field(default_factory=list)
    """Every episode, first attempts included."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            run = RunRecord.model_validate_json((folder / RUN_RECORD).read_bytes())
            episodes = [Episode(folder / EPISODES / Path(name).name) for name in run.episodes]
            for episode in episodes if run.hosted else ():
                row_of(episode)
            return cls(folder, run, episodes)
        except OSError as error:
            raise UsageError(
                f"{folder} is not a whole evidence folder: cannot read {error.filename}.",
                "Give the folder that --output-dir named.",
            ) from None
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "a record"
            raise UsageError(
                f"The evidence in {folder} cannot be read: {place}: {first['msg']}.",
                "If a newer coworld-author wrote it, upgrade.",
            ) from None

    @property
    def episodes(self) -> list[Episode]:
        return [episode for episode in self.attempts if not episode.record.superseded]
