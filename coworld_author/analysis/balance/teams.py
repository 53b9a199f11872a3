"""Infers from the scores who plays with whom, and which ladder deals the seats that way."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from coworld_author.analysis.balance.rates import Rate
from coworld_author.analysis.balance.study import Study
from coworld_author.analysis.balance.table import Table

Kind = Literal["solo", "co-operative", "teams", "dealt teams", "free-for-all"]

_FEWEST_EPISODES = 8
_FEWEST_FOR_CORRELATION = 16
# Rivals' leads move against each other. Those of team-mates move together, even with scores of their own added.
_TOGETHER, _BEYOND_CHANCE = 0.3, 3.3
_OFTEN = 0.1
_NEARLY_ALL = 0.95


@dataclass(frozen=True)
class Shape:
    kind: Kind
    teams: Sequence[Sequence[int]] = ()

    @property
    def is_uneven(self) -> bool:
        return len(set(map(len, self.teams))) > 1

    @property
    def layout(self) -> str | None:
        """The `team_layout` that deals each of these teams to one entrant."""
        if not self.teams or self.is_uneven:
            return None
        count, size = len(self.teams), len(self.teams[0])
        if all(len({slot % count for slot in team}) == 1 for team in self.teams):
            return "interleaved"
        return "blocks" if all(len({slot // size for slot in team}) == 1 for team in self.teams) else None

    def ladder(self) -> dict[str, Any]:
        """The part of a league's `settings.ladder` that depends on the shape."""
        if self.kind in ("solo", "co-operative"):
            cloned = {"strategy": "clone_fill", "episodes_per_entrant": 8, "clone_score_aggregation": "mean"}
            return {"scheduler": cloned, "ranking": {"algorithm": "score", "standing_aggregation": "mean"}}
        scheduler: dict[str, Any] = {"strategy": "balanced_rotation", "insufficient_players": "multiple_seats"}
        if self.layout:
            teams = {"strategy": "team_n", "team_count": len(self.teams)} if self.teams[2:] else {}
            scheduler = {"strategy": "team_pair", **teams, "team_layout": self.layout}
            scheduler["insufficient_players"] = "do_not_run"
        return {"scheduler": scheduler, "ranking": {"algorithm": "openskill"}}


def shape_of(study: Study, table: Table) -> Shape | None:
    """None while too few episodes have a winner."""
    if table.match.seats == 1:
        return Shape("solo")
    if study.is_cooperative:
        return Shape("co-operative")
    rows = table.first_rows
    if len(_decisive(table)) < _FEWEST_EPISODES <= table.scored_deals and table is study.main_table:
        # Equal players tie, so only a guest can show who shares its fate.
        rows = [row for duel in study.duels for row in duel.first_rows]
    scores = [row.scores for row in rows if row.scores and min(row.scores) < max(row.scores)]
    if len(scores) < _FEWEST_EPISODES:
        return None
    if teams := _with_equal_scores(scores) or _moving_together(scores):
        return Shape("teams", teams)
    return Shape("dealt teams" if _has_dealt_teams(study, table) else "free-for-all")


def _decisive(table: Table) -> list[list[float]]:
    return [row.scores for row in table.first_rows if row.scores and min(row.scores) < max(row.scores)]


def _with_equal_scores(scores: list[list[float]]) -> list[list[int]]:
    groups = defaultdict(list)
    for slot, column in enumerate(zip(*scores, strict=True)):
        groups[column].append(slot)
    teams = list(groups.values())
    return teams if len(teams) < len(scores[0]) and _could_be_teams(teams, scores) else []


def _moving_together(scores: list[list[float]]) -> list[list[int]]:
    scale = max(abs(score) for table in scores for score in table)
    leads = [[(score - statistics.fmean(table)) / scale for score in table] for table in scores]
    columns = list(zip(*leads, strict=True))
    if len(scores) < _FEWEST_FOR_CORRELATION or any(max(column) - min(column) < 1e-9 for column in columns):
        return []
    teams, least = list[list[int]](), max(_TOGETHER, _BEYOND_CHANCE / math.sqrt(len(scores)))
    for slot, column in enumerate(columns):
        mates = (team for team in teams if statistics.correlation(columns[team[0]], column) >= least)
        if team := next(mates, None):
            team.append(slot)
        else:
            teams.append([slot])
    return teams if 1 < len(teams) < len(columns) and _could_be_teams(teams, scores) else []


def _could_be_teams(groups: list[list[int]], scores: list[list[float]]) -> bool:
    """Where the winner takes all, the seats that have not yet won are alike too."""
    firsts = (sum(max(table[slot] for slot in group) == max(table) for table in scores) for group in groups)
    return len(set(map(len, groups))) == 1 or (len(groups) == 2 and min(firsts) >= _OFTEN * len(scores))


def _has_dealt_teams(study: Study, table: Table) -> bool:
    if not table.gives_roles:
        return bool(table.smaller_side) and not table.never_varied and has_two_sides(study)
    played = [(row.roles, row.scores) for row in table.first_rows if row.roles and row.scores]
    # Seats of one role then score alike, or seats of several roles win together.
    by_role = all(len(set(zip(roles, scores, strict=True))) == len(set(roles)) for roles, scores in played)
    two_groups = all(len(set(scores)) <= 2 for _, scores in played)
    together = any(1 < scores.count(max(scores)) < len(scores) for _, scores in played)
    return by_role and two_groups and together


def known_sides(study: Study, table: Table) -> dict[str, Rate]:
    return table.sides if table.has_roles or has_two_sides(study) else {}


def has_two_sides(study: Study) -> bool:
    """Whether winners and losers are sides. One loser among three could as well be the last in a race."""
    for table in study.tables:
        is_telling = table.smaller_side and table.match.seats > 3 and len(_decisive(table)) >= _FEWEST_EPISODES
        # A tie for the last winning place also swaps the groups' sizes, but seldom.
        if is_telling and all(side.won > 1 and side.share >= _OFTEN for side in table.sides.values()):
            return True
    return _a_seed_keeps_its_groups(study)


def _a_seed_keeps_its_groups(study: Study) -> bool:
    """Under one seed a weakened seat changes which group wins, but not who is in it."""
    kept = reversed_ = compared = 0
    for duel in study.duels:
        per_deal = duel.match.per_deal
        for index, row in enumerate(duel.first_rows):
            control = duel.first_rows[index - index % per_deal]
            if row is not control and row.scores and control.scores and len(set(row.scores)) > 1:
                won, won_before = ([score == max(each) for score in each] for each in (row.scores, control.scores))
                compared += 1
                kept += won == won_before
                reversed_ += won == [not seat for seat in won_before]
    return study.record.seats > 2 and reversed_ >= 3 and kept + reversed_ >= _NEARLY_ALL * compared
