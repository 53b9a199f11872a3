"""What `certify --against` notes of the previous version, and the names of the episodes that compare the two."""

from enum import StrEnum
from typing import Any

from pydantic import Field

from coworld_author.evidence.episode_record import Observation


class Part(StrEnum):
    """What an episode of the comparison is for. Its name is made from this."""

    PREVIOUS = "previous"  # the old players in the old game
    PREVIOUS_AGAIN = "previous-again"  # the same with their recorded actions, or with the players if there are none
    PREVIOUS_RESEEDED = "previous-other-seed"
    NEW = "new"  # the new players in the new game
    OLD_PLAYERS = "old-players"  # in the new game
    OLD_PLAYERS_AGAIN = "old-players-again"
    OLD_ACTIONS = "old-actions"  # in the new game
    OLD_ACTIONS_AGAIN = "old-actions-again"
    TRIAL_OLD = "trial-previous"  # the old game with short waits, where some messages may be withheld
    TRIAL_NEW = "trial-new"

    def episode(self, detail: str = "") -> str:
        """`detail` names a variant's table, or what a trial withholds."""
        return f"compat-{self}.{detail}" if detail else f"compat-{self}"


class Table(Observation):
    """A config under which both versions are played: the fixture's, or a variant's."""

    key: str = ""
    """Empty for the fixture."""
    variant: str | None = None
    same_config: bool = True


class PreviousRecord(Observation):
    given: str
    """As it was named on the command line."""
    label: str
    """What it turned out to be, such as "commit 1a2b3c4"."""
    version: str | None = None
    """None for a template, which has no number."""
    manifest: dict[str, Any]
    images: dict[str, str] = Field(default_factory=dict)
    """The id that each of its images had."""
    game_problem: str | None = None
    """Why its game could not be started."""
    players_problem: str | None = None
    same_game: bool = False
    """Both versions start one image in the same way."""
    shared_names: list[str] = Field(default_factory=list)
    """Names that both manifests give an image, and that a build could have moved."""
    tables: list[Table] = Field(default_factory=list)
    not_compared: str | None = None
    """Why no episode of the two versions could be set side by side."""
    variants_left_out: list[str] = Field(default_factory=list)
