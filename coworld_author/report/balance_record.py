"""The part of the run record that only `balance` fills."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class _Record(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)


class Estimate(_Record):
    """A figure with its interval."""

    name: str
    """The player, seat, role or size of table that it is about."""
    value: float
    """A mean score, or a share from 0 to 1."""
    low: float
    """The lower end: of the usual 95% interval for a mean, and for a share of one at the study's error rate."""
    high: float
    """The interval's upper end."""


class Roster(_Record):
    """One size of table, with the baseline in every seat."""

    seats: int
    """How many seats."""
    episodes: int
    """How many episodes had scores."""
    draws: Estimate
    """The share of episodes in which every seat had the same score."""
    scores_by_seat: list[Estimate]
    """Mean scores."""
    wins_by_seat: list[Estimate]
    """How often each seat outscores another, ties apart."""
    scores_by_role: list[Estimate]
    """Mean scores; empty without `results.roles`."""
    wins_by_side: list[Estimate]
    """How often each role or side comes first, draws apart."""


class Pairing(_Record):
    """One player in the seat of another."""

    player: str
    """The one that took the seat."""
    rival: str
    """The one that it replaced, and that had the other seats."""
    episodes: int
    """How many were played."""
    better: Estimate
    """How often it did better than the rival had under the same seed, with a tie as half."""
    episodes_to_tell: int | None = None
    """How many league episodes put the better one ahead 19 times in 20; null unless they were shown to differ."""


class PlayerRating(_Record):
    """An OpenSkill rating."""

    name: str
    """The player."""
    rating: float
    """What a leaderboard shows: `mu` less three times `sigma`."""
    mu: float
    """The estimate of skill."""
    sigma: float
    """Its uncertainty."""
    history: list[tuple[int, float]] = Field(default_factory=list)
    """The rating after so many rated episodes."""


class OddEpisode(_Record):
    """An episode that is worth a look."""

    name: str
    """Its name in the rows, and of its folder if it has one."""
    why: str
    """What sets it apart."""
    seed: int | None = None
    """Its seed."""
    players: list[str]
    """Who sat in each seat."""
    scores: list[float] | None = None
    """Its scores in the study."""


class BalanceSummary(_Record):
    """The figures of a study. Its answers are the `balance` checks."""

    variant: str
    """The variant that was played."""
    baseline: str
    """The player that the others are set beside."""
    episodes: int
    """How many rows there are."""
    headless_episodes: int
    """How many of them the headless mode played."""
    error_rate: float
    """The most chance that a fair game is flagged, over all questions and looks."""
    shape: str | None = None
    """`free-for-all`, `teams`, `dealt teams`, `co-operative` or `solo`; null if the scores do not show it."""
    teams: list[list[int]] = Field(default_factory=list)
    """The seats of each fixed team."""
    ladder: dict[str, Any] | None = None
    """The part of a league's `settings.ladder` that fits the shape."""
    scores_by_player: list[Estimate] = Field(default_factory=list)
    """Mean scores, with the baseline in the other seats."""
    scores_by_roster: list[Estimate] = Field(default_factory=list)
    """The baseline's mean score at each size of table."""
    rosters: list[Roster] = Field(default_factory=list)
    """Each size of table."""
    pairings: list[Pairing] = Field(default_factory=list)
    """Who beats whom."""
    ratings: list[PlayerRating] = Field(default_factory=list)
    """The best first; empty where nobody plays against anybody."""
    oddest: list[OddEpisode] = Field(default_factory=list)
    """Episodes that went wrong, and extremes."""
