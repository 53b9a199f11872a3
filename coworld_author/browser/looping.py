"""Tells, knowing nothing of the game, that a replay has gone back to its start."""

from collections.abc import Sequence

from coworld_author.browser.tab import Sample

_FEWEST_STATES = 3


def has_looped(samples: Sequence[Sample]) -> bool:
    return _slider_fell_back(samples) or _opening_came_again(samples)


def _slider_fell_back(samples: Sequence[Sample]) -> bool:
    *before, now = samples
    # With several, one may be a bar that fills in every turn.
    if any(len(sample.sliders) != 1 for sample in samples) or not before:
        return False
    positions = [sample.sliders[0] for sample in before]
    rose = positions == sorted(positions) and len(set(positions)) >= _FEWEST_STATES
    return rose and positions[-1] > 1 and now.sliders[0] < (positions[0] + positions[-1]) / 2


def _opening_came_again(samples: Sequence[Sample]) -> bool:
    """Several states of the opening, shown again after others. One alone may be chance, or "Red to move"."""
    by_text = len({sample.text for sample in samples}) > _FEWEST_STATES

    def same(one: Sample, other: Sample) -> bool:
        return one.text == other.text and (by_text or one.picture.resembles(other.picture))

    half = len(samples) // 2
    recent = samples[max(half, len(samples) - 24) :]
    states: list[Sample] = []
    for sample in samples[: min(half, 24)]:
        if not any(same(sample, state) for state in states):
            states.append(sample)
    return sum(any(same(state, sample) for sample in recent) for state in states) >= _FEWEST_STATES
