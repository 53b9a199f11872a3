"""Lays out a study's charts. Every place is a percentage, so that the page can scale them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from coworld_author.analysis.balance.tally import MATTERS
from coworld_author.report.balance_record import BalanceSummary, Estimate
from coworld_author.report.standings import figure_text

_COLOURS = 8
_MOST_ROWS = 40
_LABEL_GAP = 7.5


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]

    def place(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)


def _axis_around(values: Sequence[float], steps: int = 4) -> Axis:
    """From one round figure to another."""
    low, high = min(values), max(values)
    rough = max(high - low, 1e-3 * max(abs(low), abs(high)), 1e-9) / steps if high > low else abs(low) / 2 or 1
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * times for times in (1, 2, 5, 10, 20) if unit * times >= rough)
    first, last = math.floor(low / step), math.ceil(high / step)
    first, last = (first - 1, last + 1) if first == last else (first, last)
    ticks = [(round(100 * (n - first) / (last - first), 2), f"{n * step:z.6g}") for n in range(first, last + 1)]
    return Axis(first * step, last * step, ticks)


_SHARES = Axis(0, 1, [(place, f"{place}%") for place in (0, 25, 50, 75, 100)])


@dataclass(frozen=True)
class Dot:
    name: str
    text: str
    at: float
    low: float
    high: float


@dataclass(frozen=True)
class DotChart:
    """One row for each estimate: a dot, and a bar for its interval."""

    title: str
    axis: Axis
    dots: Sequence[Dot]
    band: tuple[float, float] | None = None
    """The stretch in which a difference does not matter."""


def _dots(title: str, estimates: Sequence[Estimate], axis: Axis, band: tuple[float, float] | None = None) -> DotChart:
    scale = max(abs(axis.low), abs(axis.high))
    dots = [
        Dot(
            each.name,
            f"{each.value:.0%}" if axis is _SHARES else figure_text(each.value, scale),
            *map(axis.place, (each.value, each.low, each.high)),
        )
        for each in estimates[:_MOST_ROWS]
    ]
    return DotChart(title, axis, dots, band)


def _scores(title: str, estimates: Sequence[Estimate]) -> list[DotChart]:
    """The axis takes in zero, or a difference of nothing would fill the chart."""
    ends = [0.0, *(end for each in estimates for end in (each.low, each.high))]
    return [_dots(title, estimates, _axis_around(ends))] if estimates else []


@dataclass(frozen=True)
class Line:
    name: str
    rating: str
    colour: int
    points: str
    label_at: float


@dataclass(frozen=True)
class Cell:
    share: float
    low: float
    high: float


class Charts:
    def __init__(self, summary: BalanceSummary) -> None:
        self._summary = summary
        self.overview = _scores("Mean score by player", summary.scores_by_player)
        if summary.scores_by_roster[1:]:
            self.overview += _scores("Mean score by size of table", summary.scores_by_roster)
        self.cells: dict[tuple[str, str], Cell] = {}
        for pairing in summary.pairings:
            share = pairing.better
            self.cells[pairing.player, pairing.rival] = Cell(share.value, share.low, share.high)
            self.cells[pairing.rival, pairing.player] = Cell(1 - share.value, 1 - share.high, 1 - share.low)
        self.players = [each.name for each in summary.scores_by_player]
        self.rivals = [name for name in self.players if any(pairing.rival == name for pairing in summary.pairings)]

    def rosters(self) -> list[tuple[int, int, list[DotChart]]]:
        """Each size of table with its episodes and its charts."""
        band = 100 * (0.5 - MATTERS), 100 * (0.5 + MATTERS)
        found = []
        for roster in self._summary.rosters:
            charts = _scores("Mean score by seat", roster.scores_by_seat)
            if roster.wins_by_seat:
                charts.append(_dots("How often a seat outscores another", roster.wins_by_seat, _SHARES, band))
            charts += _scores("Mean score by role", roster.scores_by_role)
            if roster.seats > 1:
                title = "First places by side, and draws" if roster.wins_by_side else "Draws"
                charts.append(_dots(title, [*roster.wins_by_side, roster.draws], _SHARES))
            found.append((roster.seats, roster.episodes, charts))
        return found

    def ratings(self) -> tuple[Axis, int, list[Line]] | None:
        """The axis, the number of episodes rated, and a line for each player."""
        rated = [each for each in self._summary.ratings[:_COLOURS] if each.history]
        if not rated:
            return None
        axis = _axis_around([0.0, *(value for each in rated for _, value in each.history)], steps=5)
        episodes = rated[0].history[-1][0]
        labels = _apart([100 - axis.place(each.rating) for each in rated])
        lines = []
        for colour, (each, label_at) in enumerate(zip(rated, labels, strict=True)):
            points = (f"{100 * n / episodes:.2f},{100 - axis.place(value):.2f}" for n, value in [(0, 0), *each.history])
            lines.append(Line(each.name, f"{each.rating:z.1f}", colour, " ".join(points), label_at))
        return axis, episodes, lines


def _apart(places: list[float]) -> list[float]:
    """Labels in rising order, moved so that none covers another or leaves the chart."""
    for above, below in pairwise(range(len(places))):
        places[below] = max(places[below], places[above] + _LABEL_GAP)
    return [round(min(place, 100 - _LABEL_GAP * (len(places) - 1 - n)), 2) for n, place in enumerate(places)]
