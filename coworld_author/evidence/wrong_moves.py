"""`wrong_moves.json`: the changes that an episode's seats were to make to their actions, and those that they made."""

from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import Observation

MOVES_RECORD = "wrong_moves.json"
RETURN_RECORD = "reconnect.json"
DEAF_VIEWER = "deaf-viewer"
"""The name of the probe that says whether a viewer which never reads was let in."""
MARKUP_ID = "cwa-markup"
"""trail.js looks for an element with this id."""
MARKUP = f'<b id="{MARKUP_ID}">x</b>'
"""Sent as free text. A page that has this element has taken a seat's words for HTML."""

Edit = Literal["set", "remove", "repeat", "rename", "cut", "extend", "reframe"]
Timing = Literal["twice", "stale", "late", "early", "out-of-turn", "flood"]
TIMINGS = get_args(Timing)


class Change(BaseModel):
    """One thing done to an action. It is applied to what the seat really sends, so turns and ids stay current."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    slot: int = Field(ge=0)
    shape: str
    """Which of the seat's messages it applies to."""
    how: Edit | Timing
    what: str
    """In words, such as "`bid` set to NaN"."""
    path: tuple[str | int, ...] = ()
    """A JSON path, the number of a word, or the offset of a byte."""
    value: str = Field(default="", max_length=2**16)
    """JSON, a word, or hexadecimal bytes."""
    times: int = Field(default=1, ge=1, le=50_000)
    """How often the value, the list or the message is repeated."""
    at: int | None = Field(default=None, ge=0)
    """At which of the seat's messages of that shape, counted from 0. None for wherever there is room."""


class SentChange(Observation):
    change: Change
    time: float
    led: bool
    """It was the seat's first answer on its turn, which even a game that takes only one has looked at."""
    original: str
    message: str


class Usual(Observation):
    """What play without the changes looks like."""

    pause: float | None = None
    """The longest that a seat waits for a frame while another never acts."""
    scores: tuple[float, float] | None = None
    """The lowest and the highest."""


class MovesRecord(Observation):
    format: Literal[1] = 1
    planned: int = 0
    sent: list[SentChange] = Field(default_factory=list)
    origin: str | None = None
    """The episode whose failure this one narrows down, or is the control of."""
    is_control: bool = False
    usual: Usual = Field(default_factory=Usual)
    """Of a saved case: as it was when the case was found."""
    rejoins: int = 0
    saved_as: str | None = None
    """The scenario that repeats this episode's changes."""
    saved_in: str | None = None
    not_saved: str | None = None
    """Why the case could not be written to the project."""


class ReturnRecord(Observation):
    """How the game treated a seat that connected again."""

    format: Literal[1] = 1
    tries: int = 0
    refusal: str | None = None
    left_at: float = 0.0
    """When it last tried."""
    back_at: float | None = None
    """When it was last let in again."""
    frames_before: int = 0
    frames_after: int = 0


def moves_record(episode: Episode) -> MovesRecord | None:
    return episode.read(MOVES_RECORD, MovesRecord)


def return_record(episode: Episode) -> ReturnRecord | None:
    return episode.read(RETURN_RECORD, ReturnRecord)
