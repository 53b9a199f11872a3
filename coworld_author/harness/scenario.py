"""An episode to play, as data."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from coworld_author.evidence.terms import Role
from coworld_author.manifest.model import Player


@dataclass(frozen=True)
class Seat:
    player: Player
    file: Path | None = None
    """The file or folder that a game-hosted seat is given."""
    role: Role = Role.BASELINE


@dataclass(frozen=True)
class Scenario:
    name: str
    kinds: tuple[str, ...]
    """What it can show; a check's `needs` names these."""
    purpose: str
    config: Mapping[str, Any]
    seats: tuple[Seat, ...]
    until: Literal["exit", "files", "first-frame", "probes"] = "files"
    """`exit` is the official episode; `files` ends as hosted ones do."""
    relayed: bool = True
    official_limits: bool = False
    variant: str | None = None
    seed: int | None = None
    seed_is_planted: bool = False
    join_window: float | None = None
    longest_wait: float = 0.0
    """The longest pause that the config allows the game, in seconds."""
    late_by: float = 0.0
    made_up_roster: bool = False
    hosted_names: bool = False
    model_outage: bool = False
    holds_actions: bool = False
    orders_actions: bool = False

    @property
    def has_broken_socket(self) -> bool:
        return self.relayed and any(
            seat.role in (Role.ABSENT, Role.SILENT, Role.MALFORMED, Role.DROPPED) for seat in self.seats
        )

    @property
    def has_broken_seat(self) -> bool:
        return any(seat.role not in (Role.BASELINE, Role.LATE, Role.PERSON) for seat in self.seats)
