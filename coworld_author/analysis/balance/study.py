"""The tallies of a whole study, and how its error rate is shared among them."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from coworld_author.analysis.balance.duel import Duel
from coworld_author.analysis.balance.table import Table
from coworld_author.analysis.balance.tally import Oddity, Tally
from coworld_author.evidence.folder import Evidence
from coworld_author.evidence.study import STUDY_ROWS, Handicap, StudyRecord, damaged_rows, read_rows

_SEAT_RISK, _SIDE_RISK, _DUEL_RISK = 0.02, 0.01, 0.02
ERROR_RATE = 0.05
"""Their sum: the most chance that a study flags a fair game, over all its questions and looks."""
_MOST_ODDITIES = 10


class Study:
    def __init__(self, record: StudyRecord) -> None:
        self.record = record
        alone = [match for match in record.matches if not match.guest]
        met = [match for match in record.matches if match.guest]
        # Each claim can err in two directions.
        seat_risk = _SEAT_RISK / (2 * sum(match.seats for match in alone) or 1)
        self.tables = [Table(match, seat_risk, _SIDE_RISK / len(alone), record.tagged) for match in alone]
        is_cooperative = record.tagged == "co-operative"
        self.duels = [Duel(match, _DUEL_RISK / (2 * len(met)), is_tagged_cooperative=is_cooperative) for match in met]
        self.tallies: dict[str, Tally] = {each.match.name: each for each in (*self.tables, *self.duels)}

    def read(self, folder: Path) -> int:
        """Take in the saved rows, and return how many of the file's bytes hold whole deals."""
        whole = 0
        for row, end in read_rows(folder):
            if row.match not in self.tallies:
                raise damaged_rows(f"the study has no match named {row.match}")
            if self.tallies[row.match].add(row):
                whole = end
        for tally in self.tallies.values():
            tally.drop_unfinished_deal()
        return whole

    @property
    def episodes(self) -> int:
        return sum(tally.episodes for tally in self.tallies.values())

    @property
    def main_table(self) -> Table:
        return next(table for table in self.tables if table.match.seats == self.record.seats)

    def weakened(self, handicap: Handicap) -> Duel | None:
        return next((duel for duel in self.duels if duel.match.handicap == handicap), None)

    @property
    def is_cooperative(self) -> bool:
        telling = [duel for duel in self.duels if duel.scores_vary and duel.guest_score.count]
        telling = [duel for duel in telling if duel.match.handicap == Handicap.IDLE] or telling
        shared = bool(telling) and all(duel.shares_scores for duel in telling)
        return self.record.seats > 1 and (self.record.tagged == "co-operative" or shared)

    def oddest(self) -> list[Oddity]:
        """Episodes that went wrong come first, one for each cause."""
        chosen: list[Oddity] = []
        for odd in self._oddities():
            if all(odd.why != other.why and odd.row.episode != other.row.episode for other in chosen):
                chosen.append(odd)
        return sorted(chosen, key=lambda odd: not odd.row.problem)[:_MOST_ODDITIES]

    def _oddities(self) -> Iterator[Oddity]:
        for tally in (self.main_table, *self.duels):
            yield from tally.oddest.values()
        yield from (odd for table in self.tables for odd in table.oddest.values() if odd.row.problem)


def study_of(evidence: Evidence) -> Study | None:
    if evidence.run.study is None:
        return None
    rows = evidence.folder / STUDY_ROWS
    stamp = (rows.stat().st_size, rows.stat().st_mtime_ns) if rows.is_file() else None
    return _read(evidence.run.study.model_dump_json(), evidence.folder, stamp)


@lru_cache(maxsize=1)  # The checks and the report read the same long file.
def _read(record: str, folder: Path, stamp: object) -> Study:
    study = Study(StudyRecord.model_validate_json(record))
    study.read(folder)
    return study
