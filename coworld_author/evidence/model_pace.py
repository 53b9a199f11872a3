"""`model-pace.json`: how long the model's replies were held, and which of them the game was seen to wait for."""

from typing import Literal

from pydantic import Field

from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import Observation

MODEL_PACE = "model-pace.json"


class ModelPace(Observation):
    """A caller is a player's slot, or None for the game. Once the game is known to wait for one, it is hurried."""

    format: Literal[1] = 1
    held_seconds: float = 0.0
    """How long a reply took until its caller was hurried."""
    waited_for: list[int | None] = Field(default_factory=list)
    """The callers during whose calls the game stood still, to go on as soon as the reply had come."""
    outlasted: bool = False
    """The episode took far longer than with instant replies, so every caller was hurried."""


def model_pace(episode: Episode) -> ModelPace | None:
    """None if play never began."""
    return episode.read(MODEL_PACE, ModelPace)
