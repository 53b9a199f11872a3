"""Reads `player_status.json` as the platform does."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from coworld_author.evidence.episode import PLAYER_STATUS, Episode
from coworld_author.manifest.text import printable

_LIMIT = 2**20


class SeatStatus(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    slot: int = Field(ge=0)
    state: Literal["running", "exited", "not_started", "unavailable"]
    exit_code: int | None = None
    reason: str | None = None
    finished_at: datetime | None = None


class _Document(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    schema_version: Literal["1"] = "1"
    players: list[SeatStatus]


@dataclass(frozen=True)
class PlayerStatus:
    seats: dict[int, SeatStatus] = field(default_factory=dict)
    fault: str | None = None


def read_player_status(episode: Episode) -> PlayerStatus:
    size = episode.size(PLAYER_STATUS)
    if size is None or size > _LIMIT:
        return PlayerStatus(fault="is not a regular file" if size is None else "is past the limit of 1 MiB")
    try:
        document = _Document.model_validate_json(episode.head(PLAYER_STATUS, size))
    except ValidationError as error:
        first = error.errors()[0]
        place = f" at {'.'.join(map(str, first['loc']))}" if first["loc"] else ""
        return PlayerStatus(fault=printable(f"is invalid{place}: {first['msg']}"))
    return PlayerStatus({seat.slot: seat for seat in document.players})
