"""What `balance` stores: the design of a study, and one row for each of its episodes."""

import hashlib
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from coworld_author.errors import DamagedEvidenceError
from coworld_author.evidence.episode import is_score
from coworld_author.evidence.episode_record import Observation

STUDY_RECORD = "balance.json"
STUDY_ROWS = "balance-episodes.jsonl"
EARLIER_STUDY = "earlier-balance"
MOST_ROTATIONS = 4

_LONGEST_ROLE = 60
_LARGEST_SCORE = 1e150  # Its square is still a number.


class Handicap(StrEnum):
    """How a copy of a player is weakened."""

    MISSES = "misses half"
    IDLE = "idle"
    LEAVES = "leaves"


class Match(Observation):
    """A series of episodes at one table. The host takes every seat, or every seat but the guest's.

    A deal is the episodes of one seed: first with no guest, and then with the guest in one seat after another.
    """

    name: str
    seats: int = Field(ge=1)
    host: str
    guest: str | None = None
    handicap: Handicap | None = None
    headless: bool = False

    @property
    def guest_name(self) -> str:
        return f"{self.guest} ({self.handicap})" if self.handicap else self.guest or ""

    @property
    def per_deal(self) -> int:
        return 1 + min(self.seats, MOST_ROTATIONS) if self.guest else 1

    def guest_slot(self, index: int) -> int | None:
        """At a large table, each deal goes on from the seat at which the last one stopped."""
        deal, turn = divmod(index, self.per_deal)
        return (deal * (self.per_deal - 1) + turn - 1) % self.seats if turn else None

    def players(self, index: int) -> list[str]:
        players = [self.host] * self.seats
        if (slot := self.guest_slot(index)) is not None:
            players[slot] = self.guest_name
        return players

    def episode_name(self, index: int) -> str:
        deal, turn = divmod(index, self.per_deal)
        return f"{self.name}.{deal + 1}.{turn}" if self.guest else f"{self.name}.{deal + 1}"


class Seeds(Observation):
    """The seeds that a game's config takes."""

    key: str
    lowest: int = 1
    count: int = Field(default=1, ge=1)
    listed: list[int] = Field(default_factory=list)
    as_text: bool = False

    def drawn(self, label: str) -> int:
        number = int.from_bytes(hashlib.sha256(label.encode()).digest()[:8])
        return self.listed[number % len(self.listed)] if self.listed else self.lowest + number % self.count

    def field(self, seed: int) -> dict[str, int | str]:
        return {self.key: str(seed) if self.as_text else seed}


class Comparison(Observation):
    """One episode, played both by the headless mode and by the real server."""

    episode: str
    player: str
    """The guest, or with no guest the host."""
    headless: list[float] | None
    problem: str | None = None
    """Why the headless mode gave no scores."""
    server: list[list[float] | None]
    """After a difference, the server plays the episode several more times."""

    @property
    def agrees(self) -> bool:
        return self.headless == self.server[0]

    @property
    def repeats(self) -> bool:
        return all(scores == self.server[0] for scores in self.server)


class StudyRecord(Observation):
    format: Literal[1] = 1
    fingerprint: str = ""
    """Of the game, its players and the design. A study goes on only while this is the same."""
    variant: str
    baseline: str
    seats: int
    """The size of the table at which players are compared."""
    configs: dict[int, dict[str, Any]]
    """By the number of seats."""
    sizes_without_config: list[int] = Field(default_factory=list)
    sizes_passed_over: list[int] = Field(default_factory=list)
    seeds: Seeds | None = None
    seed: int = 0
    matches: list[Match]
    tagged: Literal["co-operative", "asymmetric"] | None = None
    names_a_winner: bool = False
    """Whether the results have a `winner`."""
    with_model: bool = False
    headless: list[str] = Field(default_factory=list)
    """The command of the headless mode."""
    borrows_headless: bool = False
    """Whether the game was generated before it had one, and is lent today's."""
    comparisons: list[Comparison] = Field(default_factory=list)

    def seed_of(self, match: Match, index: int) -> int | None:
        return self.seeds.drawn(f"{self.seed} {match.name} {index // match.per_deal}") if self.seeds else None


class Row(Observation):
    """It holds nothing of where or when the episode was played."""

    episode: str
    match: str
    seed: int | None
    players: list[str]
    scores: list[float] | None = None
    roles: list[str] | None = None
    problem: str | None = None
    """Why there are no scores."""
    forfeit: bool = False
    """Whether the game ended by declaring that the guest had failed."""


def row_of(record: StudyRecord, match: Match, index: int, results: object, problem: str | None = None) -> Row:
    fields = results if isinstance(results, dict) and not problem else {}
    scores, roles = fields.get("scores"), fields.get("roles")
    if not (isinstance(scores, list) and len(scores) == match.seats and all(map(is_score, scores))):
        scores, problem = None, problem or "the results lack a finite score for each seat"
    elif max(map(abs, scores)) > _LARGEST_SCORE:
        scores, problem = None, "a score is past 1e150, which is too large to compare"
    labels = [_role(entry) for entry in roles] if isinstance(roles, list) and len(roles) == match.seats else [""]
    return Row(
        episode=match.episode_name(index),
        match=match.name,
        seed=record.seed_of(match, index),
        players=match.players(index),
        scores=scores,
        roles=labels if scores and all(labels) else None,
        problem=problem and _storable(problem),
    )


def _role(entry: object) -> str:
    """The platform takes a list of labels for one role."""
    parts: list[Any] = entry if isinstance(entry, list) else [entry]
    return _storable(" + ".join(parts)[:_LONGEST_ROLE]) if all(isinstance(part, str) for part in parts) else ""


def _storable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def read_rows(folder: Path) -> Iterator[tuple[Row, int]]:
    """Each row, with the offset of its end. A last line that a killed run left unfinished is passed over."""
    if not (folder / STUDY_ROWS).is_file():
        return
    end = 0
    with (folder / STUDY_ROWS).open("rb") as lines:
        for number, line in enumerate(lines, 1):
            end += len(line)
            if line.endswith(b"\n") and line.strip():
                try:
                    yield Row.model_validate_json(line), end
                except ValidationError:
                    raise damaged_rows(f"line {number} is not a row") from None


def damaged_rows(problem: str) -> DamagedEvidenceError:
    return DamagedEvidenceError(STUDY_ROWS, f"has changed: {problem}", "Restore the file, or delete it to start again.")
