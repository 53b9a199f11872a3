"""`memory-use.json`: how much memory an episode's game held as it played."""

from typing import Literal

from pydantic import Field, ValidationError

from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import Observation

MEMORY_USE = "memory-use.json"
_LARGEST = 2**20


class MemoryUse(Observation):
    format: Literal[1] = 1
    samples: list[tuple[float, int]] = Field(default_factory=list)
    """Seconds since the episode began, and bytes. Files that the system caches are not counted."""


def memory_samples(episode: Episode) -> list[tuple[float, int]]:
    try:
        return sorted(MemoryUse.model_validate_json(episode.head(MEMORY_USE, _LARGEST)).samples)
    except ValidationError:
        return []
