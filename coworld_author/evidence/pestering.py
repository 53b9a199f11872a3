"""`pestering.json`: what a game did when one seat took another's turn, dripped refused messages, or flooded it."""

from typing import Literal

from pydantic import Field

from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import Observation

PESTERING_RECORD = "pestering.json"

Trial = Literal["out-of-turn", "drip", "flood"]


class Theft(Observation):
    """A seat's action was kept back while the game stood still, and the pestering seat sent it instead."""

    mover: int
    message: str
    still_for: float
    moved_after: float | None = None
    """The seconds until a seat other than the mover acted. None if none did."""
    took_the_turn: bool = False
    """The game went on as in the recording, or the mover's own message then did nothing."""


class Drip(Observation):
    """The pestering seat sent these again and again, in place of its action."""

    messages: list[str]
    sent: int = 0
    held: float = 0.0
    """The longest time in which no other seat acted."""
    outlasted: bool = False
    """The game was still waiting when the seat stopped."""
    resumed_after: float | None = None
    """The seconds from the last message until another seat acted."""


class Flood(Observation):
    message_size: int
    samples: list[tuple[int, int]] = Field(default_factory=list)
    """The bytes sent so far, and the bytes that the game held."""
    paused_at: int | None = None
    """The bytes sent before a pause, in which the game could work off what it had only queued."""
    was_cut_off: bool = False
    """The game hung up on the seat, or stopped reading from it."""


class PesteringRecord(Observation):
    format: Literal[1] = 1
    slot: int
    planned: list[Trial]
    begun: list[Trial] = Field(default_factory=list)
    thefts: list[Theft] = Field(default_factory=list)
    moves_by_itself: bool = False
    """The game, or another seat, went on while an action was kept back."""
    drips: list[Drip] = Field(default_factory=list)
    flood: Flood | None = None


def pestering_record(episode: Episode) -> PesteringRecord | None:
    return episode.read(PESTERING_RECORD, PesteringRecord)
