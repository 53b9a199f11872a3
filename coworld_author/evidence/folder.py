"""Reads a whole output folder."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from coworld_author.errors import UsageError
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.hosted_record import row_of
from coworld_author.evidence.run_record import RunRecord

RUN_RECORD = "evidence.json"
MANIFEST_COPY = "coworld_manifest.json"
EPISODES = "episodes"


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
