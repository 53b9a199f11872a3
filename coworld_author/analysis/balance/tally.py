"""What every match keeps of its rows. No part of it grows with the length of a study."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from coworld_author.evidence.study import Match, Row, damaged_rows

MATTERS = 0.10
"""An edge matters from 60:40."""
SLIGHT = 0.025
"""One is reported only when it is shown to be past this."""
FEW_VALUES = 3
"""Scores that take no more values than this are a win, a draw and a loss."""

_KEPT_ROWS = 600
_KEPT_PROBLEMS = 5
_HOPELESS_DEALS = 6
_MORE_IF_HEADLESS = 4


@dataclass(frozen=True)
class Oddity:
    why: str
    match: Match
    index: int
    row: Row
    extent: float = 0.0


class Tally:
    fewest_deals = 1
    """Even a quick answer is given this many, for the sake of its description."""

    def __init__(self, match: Match) -> None:
        self.match = match
        self.deals = self.scored_deals = 0
        self.first_rows: list[Row] = []
        """Of whole deals, in order."""
        self.problems = Counter[str]()
        self.oddest: dict[str, Oddity] = {}
        self._unfinished: list[Row] = []

    @property
    def episodes(self) -> int:
        """Those of whole deals."""
        return self.deals * self.match.per_deal

    def add(self, row: Row) -> Sequence[Row]:
        """Rows must come in order. If this one ends a deal, return the deal's rows."""
        match = self.match
        if row.episode != (due := match.episode_name(self.episodes + len(self._unfinished))):
            raise damaged_rows(f"{row.episode} stands where {due} should")
        if any(values is not None and len(values) != match.seats for values in (row.scores, row.roles)):
            raise damaged_rows(f"{row.episode} does not have {match.seats} seats")
        self._unfinished.append(row)
        if len(self._unfinished) < match.per_deal:
            return ()
        rows, self._unfinished = self._unfinished, []
        for turn, each in enumerate(rows):
            if each.problem and not each.forfeit:
                self._note_problem(turn, each, each.problem)
        if self.episodes < _KEPT_ROWS:
            self.first_rows += rows
        self.scored_deals += self._count(rows)
        self.deals += 1
        return rows

    def drop_unfinished_deal(self) -> None:
        self._unfinished = []

    def _note_problem(self, turn: int, row: Row, problem: str) -> None:
        if problem not in self.problems and len(self.problems) >= _KEPT_PROBLEMS:
            problem = "something else went wrong"
        self.problems[problem] += 1
        self._offer(problem, turn, row, 0)

    def _offer(self, why: str, turn: int, row: Row, extent: float) -> None:
        if why not in self.oddest or extent > self.oddest[why].extent:
            self.oddest[why] = Oddity(why, self.match, self.episodes + turn, row, extent)

    def _count(self, rows: Sequence[Row]) -> bool:
        """Take in one deal, and say whether it had the scores to be of use."""
        raise NotImplementedError

    def questions(self) -> Sequence[float]:
        """For each question, how many more deals would decide it."""
        raise NotImplementedError

    def until_a_warning(self) -> float:
        """How many more deals like these would show a fault."""
        raise NotImplementedError

    @property
    def is_hopeless(self) -> bool:
        return self.deals >= _HOPELESS_DEALS and not self.scored_deals

    def deals_wanted(self) -> list[float]:
        """For each reason to play on, how many more deals it asks for."""
        if self.is_hopeless:
            return []
        fewest = self.fewest_deals * (_MORE_IF_HEADLESS if self.match.headless else 1)
        wanted = [max(0, fewest - self.deals), *self.questions()]
        # While the samples point nowhere, twice as many is as good a guess as any.
        return [max(fewest, self.deals) if deals == math.inf else deals for deals in wanted if deals]

    @property
    def is_at_a_look(self) -> bool:
        """Looks come at fixed counts, eight to each doubling, so where a match stops depends on its rows alone."""
        return self.deals % (1 << max(0, self.deals.bit_length() - 4)) == 0
