"""`held-moves.json`: the rounds in which one seat's move was kept from the game while the others' went through."""

from pydantic import Field

from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import Observation

HELD_MOVES = "held-moves.json"


class Hold(Observation):
    held: int
    """The seat whose move was kept back."""
    moves: dict[int, int]
    """The seats whose moves went through, each with the number of that move, from 0."""
    began: float
    ended: float
    was_waited_for: bool
    """Whether no seat moved again in that time."""
    changed: dict[int, list[str | int]] = Field(default_factory=dict)
    """For a seat whose move was changed on its way, the place of the value."""


class HeldMoves(Observation):
    holds: list[Hold] = Field(default_factory=list)


def holds_of(episode: Episode) -> list[Hold]:
    saved = episode.read(HELD_MOVES, HeldMoves)
    return saved.holds if saved else []
