"""A guest among hosts. Each of its results is set beside the host's own, in the same seat under the same seed."""

import math
from collections.abc import Sequence

from coworld_author.analysis.balance.rates import EVEN, Mean, Rate, outcome
from coworld_author.analysis.balance.tally import FEW_VALUES, MATTERS, SLIGHT, Tally
from coworld_author.evidence.study import Handicap, Match, Row

_MOSTLY, _OFTEN = 0.75, 0.25
# Seats share their score when they differ by less than this part of the difference between episodes.
_SHARED = 0.1
# The normal quantile for 19 times in 20.
_ONE_SIDED_Z = 1.645


class Duel(Tally):
    fewest_deals = 8

    def __init__(self, match: Match, risk: float, *, is_tagged_cooperative: bool) -> None:
        super().__init__(match)
        self.risk, self._is_tagged = risk, is_tagged_cooperative
        self._by_lead, self._by_score = Rate(), Rate()
        self.guest_score, self.host_score = Mean(), Mean()
        self.draws = Rate()
        """How often the guest's episode is drawn where the hosts' own was not."""
        self.forfeits = 0
        self.changed_a_score = False
        self._score_values = set[float]()
        self._beats_hosts = Mean()
        self._table_mean, self._spreads = Mean(), (Mean(), Mean())

    def _count(self, rows: Sequence[Row]) -> bool:
        self.forfeits += sum(row.forfeit for row in rows)
        control = rows[0].scores
        played = [(turn, row.scores) for turn, row in enumerate(rows) if turn and row.scores]
        if control is None or not played:
            return False
        self._note_spread(control, has_guest=False)
        if len(self._score_values) <= FEW_VALUES:
            self._score_values.update(control)
        by_lead = by_score = drawn = 0.0
        for turn, table in played:
            slot = self.match.guest_slot(self.episodes + turn) or 0
            lead = _lead(table, slot)
            by_lead += outcome(lead, _lead(control, slot))
            by_score += outcome(table[slot], control[slot])
            drawn += min(table) == max(table)
            self.changed_a_score |= table != control
            self.guest_score.add(table[slot])
            self.host_score.add(control[slot])
            if rivals := len(table) - 1:
                self._beats_hosts.add((sum(outcome(table[slot], other) for other in table) - EVEN) / rivals)
            self._note_spread(table, has_guest=True)
            self._offer(f"the best result of {self.match.guest_name}", turn, rows[turn], lead)
        self._by_lead.add(by_lead / len(played))
        self._by_score.add(by_score / len(played))
        if min(control) < max(control):
            self.draws.add(drawn / len(played))
        return True

    def _note_spread(self, table: list[float], *, has_guest: bool) -> None:
        self._table_mean.add(sum(table) / len(table))
        self._spreads[has_guest].add(max(table) - min(table))

    @property
    def scores_vary(self) -> bool:
        return bool(self._table_mean.variance or any(spread.value for spread in self._spreads))

    @property
    def shares_scores(self) -> bool:
        """Equal players may tie in any game. In a co-operative one, a different player ties with them too."""
        spread = max(spread.value for spread in self._spreads)
        return self._is_tagged or (self.scores_vary and spread <= _SHARED * math.sqrt(self._table_mean.variance))

    @property
    def rate(self) -> Rate:
        """How often the guest does better than the host did, with a tie as half. A ladder ranks by the lead."""
        return self._by_score if self.shares_scores else self._by_lead

    @property
    def margin(self) -> float:
        """How near to even counts as no difference. One idle seat of many can change only so much."""
        if self.match.handicap == Handicap.IDLE:
            return 2 * MATTERS / max(4, self.match.seats)
        return MATTERS if self.match.handicap else MATTERS / 2

    def until_worse(self) -> float:
        return self.rate.until_below(EVEN, self.risk)

    def until_better(self) -> float:
        return self.rate.until_above(EVEN + min(SLIGHT, self.margin / 2), self.risk)

    def until_same(self) -> float:
        deals = self.rate.until_within(self.margin, self.risk)
        if self.changed_a_score or len(self._score_values) <= FEW_VALUES:
            return deals
        # A win or a loss may hang on one seat only now and then. Finer scores that never move are plainer evidence.
        return min(deals, max(0, math.ceil(math.log(self.risk, 1 - _OFTEN)) - self.scored_deals))

    def until_it_forces_draws(self) -> float:
        if not self.match.handicap or self.shares_scores:
            return math.inf
        return self.draws.until_above(_MOSTLY, self.risk)

    @property
    def differs(self) -> bool:
        return not (self.until_worse() and self.until_better())

    @property
    def pays(self) -> bool:
        """Whether a weakened guest gains by its weakness."""
        return self.match.handicap is not None and not (self.until_better() and self.until_it_forces_draws())

    def until_judged(self) -> float:
        return min(self.until_worse(), self.until_better(), self.until_same(), self.until_it_forces_draws())

    def questions(self) -> Sequence[float]:
        return [self.until_judged()]

    def until_a_warning(self) -> float:
        if not self.match.handicap:
            return math.inf
        is_luck = self.match.handicap == Handicap.IDLE and self.scored_deals
        return min(self.until_better(), self.until_it_forces_draws(), self.until_same() if is_luck else math.inf)

    def episodes_to_tell(self) -> int | None:
        """How many episodes, under seeds of their own as in a league, put the better player ahead 19 times in 20."""
        if self.shares_scores:
            gap = self.guest_score.value - self.host_score.value
            variance = 2 * (self.guest_score.variance + self.host_score.variance)  # Each plays half of them.
        else:
            gap, variance = self._beats_hosts.value - EVEN, self._beats_hosts.variance
        agrees = gap * (self.rate.share - EVEN) > 0
        return max(1, math.ceil(_ONE_SIDED_Z**2 * variance / gap / gap)) if self.differs and agrees else None


def _lead(table: list[float], slot: int) -> float:
    return table[slot] - (sum(table) - table[slot]) / (len(table) - 1) if len(table) > 1 else table[slot]
