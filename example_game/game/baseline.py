"""Two scripted players. Each is a pure function of one observation."""

import zlib
from functools import lru_cache

from game.rules import BED_SIZES, HARBOUR, LAGOON, Cell, moved, sailing_times
from plumbing.interface import View

AVERAGE_BED = sum(BED_SIZES) / len(BED_SIZES)

# The islands never move, so each search is made once.
times_from = lru_cache(len(LAGOON))(sailing_times)


class Chart:
    """An observation, with the sailing times that both players need."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.water = frozenset(LAGOON).difference(tuple(cell) for cell in view["islands"])
        self.beds: dict[Cell, int | None] = {tuple(bed["at"]): bed["pearls"] for bed in view["beds"]}
        boat = view["boats"][view["you"]]
        self.at: Cell = tuple(boat["at"])
        self.cargo: int = boat["cargo"]
        self.from_here = times_from(self.at, self.water)
        self.from_harbour = times_from(HARBOUR, self.water)

    def round_trip(self, cell: Cell) -> int:
        return self.from_here[cell] + self.from_harbour[cell]

    def beds_in_reach(self) -> list[Cell]:
        return [cell for cell in self.beds if self.round_trip(cell) <= self.view["turns_left"]]

    def whim(self, option: object) -> int:
        """Break ties by what this seat privately knows, so that twins part ways and no slot is favoured."""
        return zlib.crc32(repr((option, self.beds)).encode())

    def steer(self, target: Cell) -> str:
        times = times_from(target, self.water)
        moves: list[str] = self.view["moves"]
        return min(moves, key=lambda move: (times[moved(self.at, move)], self.whim(move)))


def ferry(view: View) -> str:
    """Fetch the nearest bed, whatever it holds, and carry it straight home."""
    chart = Chart(view)
    beds = [] if chart.cargo else chart.beds_in_reach()
    return chart.steer(min(beds, key=lambda cell: (chart.from_here[cell], chart.whim(cell)), default=HARBOUR))


def navigator(view: View) -> str:
    """Fill the hold from the beds that pay most per turn, avoiding those that a rival would reach first."""
    chart = Chart(view)
    others = (boat for seat, boat in enumerate(view["boats"]) if seat != view["you"])
    rivals = [times_from(tuple(boat["at"]), chart.water) for boat in others]

    def pay(cell: Cell) -> float:
        pearls: float = min(chart.beds[cell] or AVERAGE_BED, view["hold"] - chart.cargo)
        if any(rival[cell] <= chart.from_here[cell] for rival in rivals):
            pearls *= 0.6
        detour = chart.round_trip(cell) - chart.from_harbour[chart.at]
        return 2 * pearls / (chart.from_here[cell] + detour)

    best = max(chart.beds_in_reach(), key=lambda cell: (pay(cell), chart.whim(cell)), default=HARBOUR)
    worth_going = best != HARBOUR and (not chart.cargo or pay(best) >= 1.25)
    return chart.steer(best if worth_going else HARBOUR)
