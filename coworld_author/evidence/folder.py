"""A whole output folder: `evidence.json`, which holds what was observed outside the episodes, and the episodes."""

import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError

from coworld_author.errors import DamagedEvidenceError, UsageError
from coworld_author.evidence.episode import RECORD, Episode
from coworld_author.evidence.episode_record import Observation, Probe
from coworld_author.evidence.hosted_record import HOSTED_EPISODE, HostedRecord, row_of
from coworld_author.evidence.integrity import damage_by_digests, damage_by_record, file_digests, record_digest
from coworld_author.evidence.previous import PreviousRecord
from coworld_author.evidence.study import STUDY_ROWS, StudyRecord
from coworld_author.evidence.terms import Capability, Kind, Need
from coworld_author.report.record import ModelUse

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
    history_problem: str | None = None
    """Why the engine could not give its history."""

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
    study: StudyRecord | None = None
    previous: PreviousRecord | None = None
    model_use: ModelUse | None = None
    strict: bool = Field(default=False, exclude=True)
    """Whether the report is for `--strict`. It is not saved: whoever judges the folder again chooses anew."""
    files: dict[str, str] | None = None
    """The SHA-256 of the manifest and of each episode's files, by path. Earlier releases saved none."""
    digest: str | None = None
    """The SHA-256 of this record's other fields."""


@dataclass
class Evidence:
    folder: Path
    run: RunRecord
    attempts: list[Episode] = field(default_factory=list)
    """Every episode, first attempts included."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Damage to a file that only some checks read is noted on its episode. Any other raises."""
        run = _read_run(folder)
        damage = damage_by_digests(folder, run.files or {})
        evidence = cls(folder, run)
        for name in run.episodes:
            place = f"{EPISODES}/{Path(name).name}/"
            with _reading(place + RECORD):
                episode = Episode(folder / place)
            if run.hosted:
                with _reading(place + HOSTED_EPISODE):
                    row_of(episode)
            if run.files is None:
                with _reading(f"a file in {place}"):
                    episode.damage = damage_by_record(episode)
            else:
                episode.damage = {file.removeprefix(place): damage[file] for file in damage if file.startswith(place)}
            evidence.attempts.append(episode)
        for name, problem in damage.items():
            # A hosted episode's files are read to tell the story of the whole release.
            if run.hosted or Path(name).name in (MANIFEST_COPY, RECORD, STUDY_ROWS):
                raise DamagedEvidenceError(name, problem)
        return evidence

    def damage_error(self) -> DamagedEvidenceError | None:
        """About the first damaged file, if there is one."""
        for episode in self.attempts:
            for name, problem in episode.damage.items():
                return episode.damaged(name, problem)
        return None

    def seal(self) -> None:
        """Note the digests by which later damage is found. Call it just before the run's record is written."""
        if error := self.damage_error():
            raise error
        paths = [path for episode in self.attempts for path in episode.folder.rglob("*")]
        if self.run.study:
            paths.append(self.folder / STUDY_ROWS)
        self.run.files = file_digests(self.folder, [self.folder / MANIFEST_COPY, *paths])
        self.run.digest = record_digest(json.loads(self.run.model_dump_json()))

    @property
    def episodes(self) -> list[Episode]:
        return [each for each in self.attempts if not each.record.superseded and Kind.COMPAT not in each.record.kinds]

    @property
    def compared(self) -> list[Episode]:
        """Those of `--against`. They hold another version's programs, so they say nothing of this one alone."""
        return [each for each in self.attempts if not each.record.superseded and Kind.COMPAT in each.record.kinds]


def _read_run(folder: Path) -> RunRecord:
    if not any(os.path.lexists(folder / name) for name in (RUN_RECORD, MANIFEST_COPY, EPISODES)):
        raise UsageError(f"{folder} holds no {RUN_RECORD}.", "Give the folder that --output-dir named.")
    if not os.path.isfile(folder / RUN_RECORD):
        raise DamagedEvidenceError(RUN_RECORD, f"is missing, so {folder} is not a whole evidence folder")
    with _reading(RUN_RECORD):
        data = (folder / RUN_RECORD).read_bytes()
        run = RunRecord.model_validate_json(data)
    if (run.digest or run.files) and run.digest != record_digest(json.loads(data)):
        raise DamagedEvidenceError(RUN_RECORD, "cannot be read as the run wrote it: it has changed since")
    return run


@contextlib.contextmanager
def _reading(file: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DamagedEvidenceError(file, f"cannot be read ({error.strerror})") from None
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the record"
        remedy = "If a newer coworld-author wrote it, upgrade. Otherwise restore the file, or run the command again."
        raise DamagedEvidenceError(file, f"cannot be read: {place}: {first['msg']}", remedy) from None
    except (ValueError, LookupError, TypeError, AttributeError):  # A line of a recording is not a message.
        raise DamagedEvidenceError(file, "cannot be read") from None
