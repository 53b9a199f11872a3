"""A table with the same player in every seat, so that whatever sets the seats apart is the game's doing."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence

from coworld_author.analysis.balance.rates import EVEN, Mean, Rate
from coworld_author.analysis.balance.tally import FEW_VALUES, MATTERS, SLIGHT, Tally
from coworld_author.evidence.study import Match, Row

_NEARLY_ALWAYS = 0.9
_MOST_ROLES = 32
# A side hardly wins when it has less than this part of an even share of the wins.
_HARDLY = 0.3


class Table(Tally):
    fewest_deals = 16

    def __init__(self, match: Match, seat_risk: float, side_risk: float, tag: str | None) -> None:
        super().__init__(match)
        self.seat_risk, self._side_risk, self._judges_seats = seat_risk, side_risk, tag is None
        self._seats_are_roles = tag == "asymmetric"
        self._even_shares = defaultdict[str, Mean](Mean)
        self.draws, self.mean_score = Rate(), Mean()
        self.seat_scores = [Mean() for _ in range(match.seats)]
        self.against_all = [Rate() for _ in range(match.seats)]
        """How often each seat outscores another, ties apart."""
        self._against_peers = [Rate() for _ in range(match.seats)]
        self.role_scores, self._role_wins = defaultdict[str, Mean](Mean), defaultdict[str, Rate](Rate)
        self.fixed_roles: list[str] | None = None
        """Each seat's role, while it has been the same in every episode."""
        self.has_roles, self.gives_roles = True, False
        """In a game that is tagged as asymmetric and gives none, each seat is taken for a role."""
        self.score_values = set[float]()
        """The first few."""
        self._smaller_sides = set[int]()
        self._smaller_wins, self._larger_wins = Rate(), Rate()

    def _count(self, rows: Sequence[Row]) -> bool:
        (row,) = rows
        if (table := row.scores) is None:
            return False
        ranked = sorted(table)
        self.draws.add(ranked[0] == ranked[-1])
        self.mean_score.add(sum(table) / len(table))
        for slot, score in enumerate(table):
            self.seat_scores[slot].add(score)
            _compare(self.against_all[slot], score, ranked)
        if len(self.score_values) <= FEW_VALUES:
            self.score_values.update(table)
        self.gives_roles |= row.roles is not None
        as_seats = [f"seat {slot}" for slot in range(len(table))] if self._seats_are_roles else None
        self._count_roles(row.roles or as_seats, table, ranked)
        if ranked[0] < ranked[-1]:
            self._count_split(ranked)
            self._offer("the widest gap between equal players", 0, row, ranked[-1] - ranked[0])
        self._offer("the highest score", 0, row, ranked[-1])
        self._offer("the lowest score", 0, row, -ranked[0])
        return True

    def _count_roles(self, roles: list[str] | None, table: list[float], ranked: list[float]) -> None:
        self.has_roles = self.has_roles and roles is not None and len(self.role_scores) <= _MOST_ROLES
        self.fixed_roles = roles if self.has_roles and (not self.scored_deals or roles == self.fixed_roles) else None
        if not (roles and self.has_roles):
            return
        by_role = defaultdict(list)
        for role, score in zip(roles, table, strict=True):
            by_role[role].append(score)
        for role, own in by_role.items():
            own.sort()
            self.role_scores[role].add(sum(own) / len(own))
            if ranked[0] < ranked[-1]:
                self._role_wins[role].add(own[-1] == ranked[-1])
                self._even_shares[role].add(min(1.0, len(own) * ranked.count(ranked[-1]) / len(table)))
        for slot, role in enumerate(self.fixed_roles or ()):
            _compare(self._against_peers[slot], table[slot], by_role[role])

    def _count_split(self, ranked: list[float]) -> None:
        winners, losers = ranked.count(ranked[-1]), ranked.count(ranked[0])
        is_split = winners + losers == len(ranked) and winners != losers
        self._smaller_sides.add(min(winners, losers) if is_split else 0)
        self._smaller_wins.add(winners < losers)
        self._larger_wins.add(winners > losers)

    @property
    def never_varied(self) -> bool:
        return not any(mean.variance for mean in self.seat_scores)

    @property
    def is_asymmetric(self) -> bool:
        """Whether the results give the seats different roles, and always the same ones."""
        return len(set(self.fixed_roles or ())) > 1

    @property
    def edges(self) -> dict[int, Rate]:
        """For each seat that should be as good as another, how often it outscores one."""
        if roles := self.fixed_roles:
            return {slot: rate for slot, rate in enumerate(self._against_peers) if roles.count(roles[slot]) > 1}
        return dict(enumerate(self.against_all)) if self.match.seats > 1 else {}

    def until_always_drawn(self) -> float:
        return self.draws.until_above(_NEARLY_ALWAYS, self.seat_risk)

    def uneven_seats(self) -> list[int]:
        """The most uneven comes first, and of two as uneven the favoured one."""
        risk = self.seat_risk
        found = {slot: rate for slot, rate in self.edges.items() if not rate.until_beyond(SLIGHT, risk)}
        slots = [slot for slot, rate in found.items() if rate.until_within(MATTERS, risk)]
        if not self.until_always_drawn():
            return []
        return sorted(slots, key=lambda slot: (-round(abs(found[slot].share - EVEN), 6), -found[slot].share))

    def until_seats_are_judged(self) -> float:
        if not self._judges_seats or self.uneven_seats():
            return 0
        rates, risk = self.edges.values(), self.seat_risk
        # Seats of one role that always tie, as team-mates do, differ in nothing.
        rates_in_doubt = [rate for rate in rates if rate.weight or self.draws.won == self.draws.count]
        waits = (min(rate.until_within(MATTERS, risk), rate.until_beyond(SLIGHT, risk)) for rate in rates_in_doubt)
        return min(self.until_always_drawn(), max(waits, default=0))

    @property
    def smaller_side(self) -> int:
        """If winners and losers have always been two groups of the same two sizes, the smaller size. Otherwise 0."""
        return next(iter(self._smaller_sides)) if len(self._smaller_sides) == 1 else 0

    @property
    def sides(self) -> dict[str, Rate]:
        """How often each role comes first, draws apart. With no roles, the same for what may be two sides."""
        if self.has_roles and len(self._role_wins) > 1:
            return dict(sorted(self._role_wins.items()))
        if not (smaller := self.smaller_side):
            return {}
        small = "the lone seat" if smaller == 1 else f"the side of {smaller}"
        return {small: self._smaller_wins, f"the side of {self.match.seats - smaller}": self._larger_wins}

    @property
    def side_risk(self) -> float:
        return self._side_risk / max(1, len(self.sides))

    def rare_share(self, side: str) -> float:
        """Where one seat of sixteen wins, a role that one seat holds is rightly first once in sixteen."""
        even = self._even_shares[side].value if self.has_roles and side in self._even_shares else EVEN
        return _HARDLY * min(EVEN, even)

    def until_it_hardly_wins(self, side: str) -> float:
        rate, rare = self.sides[side], self.rare_share(side)
        return rate.until_below(rare, self.side_risk) if rate.share < rare / 2 else math.inf

    def until_side_is_judged(self, side: str) -> float:
        rate = self.sides[side]
        samples = min(self.until_it_hardly_wins(side), rate.until_above(self.rare_share(side) / 4, self.side_risk))
        # Draws, and episodes without this role, are no samples.
        return min(self.until_always_drawn(), samples * self.deals / rate.count)

    def questions(self) -> Sequence[float]:
        return self.until_seats_are_judged(), max(map(self.until_side_is_judged, self.sides), default=0)

    def until_a_warning(self) -> float:
        seats = (rate.until_beyond(SLIGHT, self.seat_risk) for rate in self.edges.values() if self._judges_seats)
        return min(filter(None, (*seats, *map(self.until_it_hardly_wins, self.sides))), default=math.inf)


def _compare(rate: Rate, score: float, ranked: list[float]) -> None:
    """`ranked` holds the seat's own score too."""
    rivals, beaten = max(1, len(ranked) - 1), bisect_left(ranked, score)
    rate.add(beaten / rivals, (beaten + len(ranked) - bisect_right(ranked, score)) / rivals)
