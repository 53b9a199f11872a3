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
_MOST_TO_TELL = 10**6
# To show that idling changes no result, there must have been results to change, or a very long run of draws.
_DEALS_WITH_A_WINNER, _DEALS_WITH_NONE = 20, 150


class Duel(Tally):
    fewest_deals = 8

    def __init__(self, match: Match, risk: float, *, is_tagged_cooperative: bool) -> None:
        super().__init__(match)
        self.risk, self._is_tagged = risk, is_tagged_cooperative
        self._by_lead, self._by_score, self._untied = Rate(), Rate(), Rate()
        self.guest_score, self.host_score = Mean(), Mean()
        self.gain, self._rivals_gain = Mean(), Mean()
        """What the guest's coming does to the score of its seat, and to the best score of the others."""
        self.draws = Rate()
        """How often the guest's episode is drawn where the hosts' own was not."""
        self.changed_a_score = False
        self._score_values = set[float]()
        self._beats_hosts = Mean()
        self._table_mean, self._spreads = Mean(), (Mean(), Mean())

    def _count(self, rows: Sequence[Row]) -> bool:
        control, forfeits = rows[0].scores, sum(row.forfeit for row in rows)
        played = {turn: row.scores for turn, row in enumerate(rows) if turn and row.scores}
        if control is None or not (played or forfeits):
            return False
        self._note_spread(control, has_guest=False)
        if len(self._score_values) <= FEW_VALUES:
            self._score_values.update(control)
        self.changed_a_score |= forfeits > 0
        by_lead, by_score, gain, rivals_gain = [0.0] * forfeits, [0.0] * forfeits, 0.0, 0.0
        for turn, table in played.items():
            slot = self.match.guest_slot(self.episodes + turn) or 0
            by_lead.append(outcome(_lead(table, slot), _lead(control, slot)))
            by_score.append(outcome(table[slot], control[slot]))
            gain += table[slot] - control[slot]
            rivals_gain += _best_rival(table, slot) - _best_rival(control, slot)
            self._note_episode(table, control, slot)
            self._offer(f"the best result of {self.match.guest_name}", turn, rows[turn], _lead(table, slot))
        compared = len(by_lead)
        self._by_lead.add(sum(by_lead) / compared)
        self._by_score.add(sum(by_score) / compared)
        self._untied.add(by_lead.count(1) / compared, 1 - by_lead.count(EVEN) / compared)
        if played:
            self.gain.add(gain / len(played))
            self._rivals_gain.add(rivals_gain / len(played))
        if min(control) < max(control):
            self.draws.add(sum(min(table) == max(table) for table in played.values()) / compared)
        return True

    def _note_episode(self, table: list[float], control: list[float], slot: int) -> None:
        self.changed_a_score |= table != control
        self.guest_score.add(table[slot])
        self.host_score.add(control[slot])
        if rivals := len(table) - 1:
            self._beats_hosts.add((sum(outcome(table[slot], other) for other in table) - EVEN) / rivals)
        self._note_spread(table, has_guest=True)

    def _note_spread(self, table: list[float], *, has_guest: bool) -> None:
        self._table_mean.add(sum(table) / len(table))
        self._spreads[has_guest].add(max(table) - min(table))

    @property
    def only_forfeits(self) -> bool:
        return self.scored_deals > 0 and not self.guest_score.count

    @property
    def scores_vary(self) -> bool:
        return bool(self._table_mean.variance or any(spread.value for spread in self._spreads))

    @property
    def shares_scores(self) -> bool:
        """Equal players may tie in any game. In a co-operative one, a different player shares their fate too."""
        if self._is_tagged or self.match.seats == 1:
            return True
        spread = max(spread.value for spread in self._spreads)
        if self.guest_score.count and self.scores_vary and spread <= _SHARED * math.sqrt(self._table_mean.variance):
            return True
        # Each seat may have costs of its own. Even the best of the others then loses what the guest loses.
        change = abs(self.gain.value)
        moves_everyone = change > max(spread, self.gain.margin) and self._rivals_gain.value / self.gain.value > EVEN
        return moves_everyone and not (self.draws.count and self.draws.share > EVEN)

    @property
    def rate(self) -> Rate:
        """How often the guest does better than the host did, with a tie as half. Among rivals, it is the lead."""
        return self._by_score if self.shares_scores else self._by_lead

    @property
    def margin(self) -> float:
        """How near to even counts as no difference. One idle seat of many can change only so much."""
        if self.match.handicap == Handicap.IDLE:
            return 2 * MATTERS / max(4, self.match.seats)
        return MATTERS if self.match.handicap else MATTERS / 2

    def until_worse(self) -> float:
        """With no rivals a ladder ranks by the mean score, in which one large loss outweighs many small wins."""
        usually = self.rate.until_below(EVEN, self.risk)
        if not self.shares_scores:
            return usually
        return min(usually if self.gain.value <= 0 else math.inf, self.gain.until_beyond_zero(-1))

    def until_better(self) -> float:
        if self.shares_scores:
            return self.gain.until_beyond_zero(1)
        return self.rate.until_above(EVEN + min(SLIGHT, self.margin / 2), self.risk)

    def until_same(self) -> float:
        deals = self.rate.until_within(self.margin, self.risk)
        if not self.changed_a_score and len(self._score_values) > FEW_VALUES:
            # A win or a loss may hang on one seat only now and then. Finer scores that never move are plainer.
            return min(deals, max(0, math.ceil(math.log(self.risk, 1 - _OFTEN)) - self.scored_deals))
        if self.match.handicap != Handicap.IDLE or self.shares_scores:
            return deals
        # Where most games are drawn, the share is near even although the idle seat loses all the others.
        if self._untied.weight:
            return max(deals, self._untied.until_within(_OFTEN, self.risk))
        return max(
            deals, _DEALS_WITH_A_WINNER - self.draws.count if self.draws.count else _DEALS_WITH_NONE - self.deals
        )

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
        if self.only_forfeits:
            return None
        if self.shares_scores:
            gap = self.guest_score.value - self.host_score.value
            variance = 2 * (self.guest_score.variance + self.host_score.variance)  # Each plays half of them.
        else:
            gap, variance = self._beats_hosts.value - EVEN, self._beats_hosts.variance
        if not self.differs or not gap or (gap < 0) != (not self.until_worse()):
            return None
        episodes = _ONE_SIDED_Z**2 * variance / gap / gap
        return max(1, math.ceil(episodes)) if episodes < _MOST_TO_TELL else None


def _lead(table: list[float], slot: int) -> float:
    return table[slot] - (sum(table) - table[slot]) / (len(table) - 1) if len(table) > 1 else table[slot]


def _best_rival(table: list[float], slot: int) -> float:
    return max(table[:slot] + table[slot + 1 :], default=0.0)
