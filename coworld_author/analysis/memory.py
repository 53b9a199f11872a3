"""Tells memory that grows with play from warm-up, from garbage that is collected, and from a plateau."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

SECONDS_TO_SHOW_GROWTH = 15.0

_STRETCHES = 6
_WARM_UP_STRETCHES = 2
_SAMPLES_IN_A_STRETCH = 3
_LEAST_GROWTH = 16 * 2**20
_STILL_RISING = 0.7


@dataclass(frozen=True)
class Growth:
    size: float
    """The bytes that were held, garbage apart, at the last sample."""
    per_second: float


def steady_growth(samples: Sequence[tuple[float, int]]) -> Growth | None:
    """Only the least value of each stretch counts, since a collection returns to it.

    After the warm-up it has to rise in every stretch, and by no less in the last than in the others.
    """
    if not samples or (span := samples[-1][0] - samples[0][0]) < SECONDS_TO_SHOW_GROWTH:
        return None
    stretches: list[list[int]] = [[] for _ in range(_STRETCHES)]
    for at, size in samples:
        stretches[min(_STRETCHES - 1, int((at - samples[0][0]) / span * _STRETCHES))].append(size)
    if min(map(len, stretches)) < _SAMPLES_IN_A_STRETCH:
        return None
    floors = [min(stretch) for stretch in stretches[_WARM_UP_STRETCHES:]]
    rises = [later - earlier for earlier, later in pairwise(floors)]
    usual = sum(rises) / len(rises)
    # A floor stands at the start of its stretch, so a plateau that began in the last one shows only in the peaks.
    last_rise = max(stretches[-1]) - max(stretches[-2])
    if sum(rises) < _LEAST_GROWTH or min(rises) < usual / 3 or min(rises[-1], last_rise) < _STILL_RISING * usual:
        return None
    per_second = min(usual, rises[-1]) / (span / _STRETCHES)
    return Growth(floors[-1] + per_second * span / _STRETCHES, per_second)
