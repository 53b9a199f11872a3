"""Shares and means, in constant memory. A claim about a share keeps its error rate however often it is tried.

To show that a share is above some level, imagine betting on each sample at odds that are fair for that level. If the
share is not above it, the chance of ever multiplying the money by 1/risk is at most `risk` (Ville's inequality). No
distribution is assumed, and samples that vary little decide sooner.
"""

import math
from collections import Counter
from collections.abc import Callable

EVEN = 0.5

# The money is split among bets of these sizes, as shares of the largest bet that cannot lose it all.
_BETS = {0.98: 0.28, **dict.fromkeys((0.7, 0.45, 0.3, 0.2, 0.12, 0.06, 0.025, 0.008), 0.09)}
_HALVINGS = 12
_USUAL_Z, _CAUTIOUS_Z = 1.96, 3.6
_FEWEST_FOR_A_MEAN = 30


class Rate:
    """Each sample is independent of the others. It won `won` out of `weight`, which is at most 1."""

    def __init__(self) -> None:
        self._samples = Counter[tuple[float, float]]()

    def add(self, won: float, weight: float = 1.0) -> None:
        self._samples[won, weight] += 1

    @property
    def count(self) -> int:
        return self._samples.total()

    @property
    def won(self) -> float:
        return math.fsum(won * times for (won, _), times in self._samples.items())

    @property
    def weight(self) -> float:
        return math.fsum(weight * times for (_, weight), times in self._samples.items())

    @property
    def share(self) -> float:
        return self.won / self.weight if self.weight else EVEN

    def until_above(self, level: float, risk: float) -> float:
        """How many more samples like these would show it: 0 if it is shown, and infinity if they point elsewhere."""
        return self._until(lambda won, weight: (won - level * weight) / level, risk)

    def until_below(self, level: float, risk: float) -> float:
        return self._until(lambda won, weight: (level * weight - won) / (1 - level), risk)

    def until_within(self, margin: float, risk: float) -> float:
        """Of even."""
        return max(self.until_above(EVEN - margin, risk), self.until_below(EVEN + margin, risk))

    def until_beyond(self, margin: float, risk: float) -> float:
        return min(self.until_above(EVEN + margin, risk), self.until_below(EVEN - margin, risk))

    def _until(self, gain: Callable[[float, float], float], risk: float) -> float:
        gains = [(gain(*sample), times) for sample, times in sorted(self._samples.items())]
        growths = {bet: sum(times * math.log1p(bet * each) for each, times in gains) for bet in _BETS}
        goal = -math.log(risk)
        if sum(_BETS[bet] * math.exp(min(growth - goal, 50)) for bet, growth in growths.items()) >= 1:
            return 0
        times = ((goal - math.log(_BETS[bet])) / growth for bet, growth in growths.items() if growth > 1e-9)
        factor = min(times, default=math.inf)
        return math.inf if factor == math.inf else max(1, math.ceil(self.count * (factor - 1)))

    def interval(self, risk: float) -> tuple[float, float]:
        """The levels that cannot be ruled out. Each end is wrong with a chance of at most `risk`."""
        low = _last_shown(0.0, self.share, lambda level: not self.until_above(level, risk))
        return low, _last_shown(1.0, self.share, lambda level: not self.until_below(level, risk))


def _last_shown(shown: float, unshown: float, is_shown: Callable[[float], bool]) -> float:
    for _ in range(_HALVINGS if shown != unshown else 0):
        middle = (shown + unshown) / 2
        shown, unshown = (middle, unshown) if is_shown(middle) else (shown, middle)
    return shown


class Mean:
    def __init__(self) -> None:
        self.count, self.value, self._squares = 0, 0.0, 0.0

    def add(self, sample: float) -> None:
        self.count += 1
        step = sample - self.value
        self.value += step / self.count
        self._squares += step * (sample - self.value)

    @property
    def variance(self) -> float:
        return self._squares / (self.count - 1) if self.count > 1 else 0.0

    @property
    def margin(self) -> float:
        """Half of the usual 95% interval. It is for charts, and decides nothing."""
        return _USUAL_Z * math.sqrt(self.variance / self.count) if self.count else 0.0

    def until_beyond_zero(self, sign: int) -> float:
        """As `Rate.until_above`, but by the normal approximation, so with room to spare for the repeated looks."""
        if self.value * sign <= 0:
            return math.inf
        needed = max(_FEWEST_FOR_A_MEAN, _CAUTIOUS_Z**2 * self.variance / self.value / self.value)
        return max(0, math.ceil(min(needed, 1e12)) - self.count)


def outcome(own: float, other: float) -> float:
    """1 for a win, 0 for a loss, and half for a tie or a difference that is only rounding."""
    return EVEN if math.isclose(own, other, rel_tol=1e-12, abs_tol=1e-12) else float(own > other)
