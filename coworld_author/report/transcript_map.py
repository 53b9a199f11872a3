"""Lays the information map out for the transcript."""

from dataclasses import dataclass

from coworld_author.analysis.secrets.information_map import Cell, InformationMap, Row, information_map
from coworld_author.analysis.secrets.story import story_of
from coworld_author.errors import DamagedEvidenceError
from coworld_author.evidence.folder import Evidence
from coworld_author.evidence.terms import Kind
from coworld_author.profile import GameProfile

_OPEN_ROWS = 14
_READ_BYTES = 6 * 2**20


@dataclass(frozen=True)
class MapView:
    map: InformationMap
    all_seats: int
    counts_moves: bool

    def groups(self, most: int) -> list[tuple[str, list[Row]]]:
        """The rows that are open, and then those that are folded away, under their headings."""
        rows = self.map.rows[:most]
        uneven = [row for row in rows if row.is_uneven]
        even = [row for row in rows if not row.is_uneven]
        if len(rows) <= _OPEN_ROWS or not uneven:
            return [("", rows[:_OPEN_ROWS]), ("More fields", rows[_OPEN_ROWS:])]
        return [
            ("", uneven[:_OPEN_ROWS]),
            ("More fields that differ between seats", uneven[_OPEN_ROWS:]),
            ("Fields that every seat is shown alike, or none is", even),
        ]

    def when(self, cell: Cell) -> str:
        if cell.moves is None:
            return "end"
        if self.counts_moves:
            return f"move {cell.moves:,}" if cell.moves else "start"
        return f"{cell.at:.1f} s" if cell.at >= 1 else "start"


def map_view(evidence: Evidence, profile: GameProfile) -> MapView | None:
    """Of the ordinary episode, or else of the first in which seats were recorded."""
    recorded = [each for each in evidence.episodes if any(s.traffic and s.traffic.received for s in each.record.seats)]
    episode = min(recorded, key=lambda each: Kind.ORDINARY not in each.record.kinds, default=None)
    if episode is None:
        return None
    try:
        story = story_of(episode, profile, _READ_BYTES)
        return MapView(information_map(story), len(story.slots), not story.plays_for_its_seats)
    except DamagedEvidenceError:
        return None
