"""Finds what others see that goes with a value which only one seat was told, from deal to deal.

Only what is shown before anything has been played counts: a seat's moves give its secret away in any game, and rules
may reveal it later.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from coworld_author.analysis.secrets.copies import SURE_BITS, Channel, Copies, Sight, channels, copies_of
from coworld_author.analysis.secrets.discovery import Candidate, candidates, is_open, is_public
from coworld_author.analysis.secrets.fields import Field, is_blank, is_count_of, is_within, key_of, spelled, stems
from coworld_author.analysis.secrets.holdings import Held, Holding
from coworld_author.analysis.secrets.story import Shown, Story

MORE_DEALS = "more-deals"

_MOST_VIEWERS = 7
_FRAMES = 3
_SUSPECT_BITS = 4


@dataclass(frozen=True)
class Tracked:
    candidate: Candidate
    sights: list[Sight]
    """One for each value that was compared."""
    is_copy: bool
    bits: float
    """How unlikely it is by chance, after allowing for all the places that were tried."""

    @property
    def is_sure(self) -> bool:
        return self.bits >= SURE_BITS


class Private:
    """A value that only one seat seems to be told, and all that goes with it."""

    def __init__(self, candidate: Candidate, stories: Sequence[Story], slack: float = 0.0) -> None:
        self.candidate, self.held, self.slack = candidate, Held(candidate.secret, stories), slack
        self._profile = stories[0].profile
        copies = [each for each in copies_of(self.held, self._is_fresh) if each.current()]
        self.is_open = candidate.sign != "declared" and any(map(self._is_shown_on_purpose, copies))
        found = [] if self.is_open else [*filter(None, map(self._copied, copies)), *self._functions()]
        self.tracked = sorted((each for each in found if self._counts(each)), key=_clearest)

    def _is_fresh(self, shown: Shown, holding: Holding) -> bool:
        return shown.at <= holding.fresh_until + self.slack

    def _is_shown_on_purpose(self, copies: Copies) -> bool:
        """`you.hp` beside `seats[*].hp` is an open game's way of saying one thing twice."""
        sign, channel = self.candidate.sign, copies.channel
        if channel.link == "same-field":
            return sign != "masked"
        if sign == "masked" or not any(stems(copies.pattern) & stems(each) for each in self.held.patterns):
            return False
        if sign == "dealt" or channel.link != "entry":
            return True
        return not channel.on_global and not self._profile.hides_information.value

    def _counts(self, tracked: Tracked) -> bool:
        pattern = tracked.sights[0].field.pattern
        is_spared = is_open if self.candidate.sign == "dealt" else is_public
        return tracked.bits >= _SUSPECT_BITS and not is_spared(pattern, self._profile)

    def _copied(self, copies: Copies) -> Tracked | None:
        if copies.channel.link == "same-field":
            return None
        sights = list({each.holding: each for each in copies.current()}.values())
        return Tracked(self.candidate, sights, True, copies.bits(sights) - math.log2(copies.tried))

    def _functions(self) -> Iterator[Tracked]:
        seen = defaultdict[tuple[Channel, bool], dict[Holding, tuple[Sight, str]]](dict)
        disputed = set[tuple[Channel, bool]]()
        for story in self.held.deals:
            for holding in self.held.firsts(story):
                latest = {
                    (key, shown.viewer): (sight, text)
                    for shown in self._first_frames(story, holding)
                    for key, sight, text in self._readings(shown, holding)
                }
                for (key, _), reading in latest.items():
                    # What seats disagree on is their own knowledge, as a wolf's of its pack is.
                    if seen[key].setdefault(holding, reading)[1] != reading[1]:
                        disputed.add(key)
        agreed = (list(each.values()) for key, each in seen.items() if key not in disputed)
        varied = [readings for readings in agreed if len({text for _, text in readings}) > 1]
        for readings in varied:
            if not all(is_count_of(sight.field.value, sight.holding.value) for sight, _ in readings):
                bits = _bits([(sight.holding, text) for sight, text in readings]) - math.log2(len(varied))
                yield Tracked(self.candidate, [sight for sight, _ in readings], False, bits)

    def _first_frames(self, story: Story, holding: Holding) -> Iterator[Shown]:
        for viewer in story.viewers[:_MOST_VIEWERS]:
            if viewer != holding.owner:
                fresh = [each for each in story.in_play(viewer)[: 4 * _FRAMES] if self._is_fresh(each, holding)]
                strict = sum(each.at <= holding.fresh_until for each in fresh)
                yield from fresh[: strict + 1][-_FRAMES:]

    def _readings(self, shown: Shown, holding: Holding) -> Iterator[tuple[tuple[Channel, bool], Sight, str]]:
        """Each field by its value, and by whether it names the owner, as `waiting_for: [2]` does."""
        roster = holding.story.roster
        for seen in shown.fields:
            if isinstance(seen.value, dict) or key_of(seen.pattern) in self._profile.clock_keys:
                continue
            sight = Sight(shown, seen, holding)
            for channel in channels(self.held, shown, seen, holding):
                # One seat's view alone cannot be told from its own secret, which in turn limits the others'.
                if channel.link == "slot" and shown.viewer is not None and not _is_common(shown, seen, holding.story):
                    continue
                if channel.link in ("entry", "slot"):
                    yield (channel, False), sight, "" if is_blank(seen.value) else spelled(seen.value)
                if channel.link == "slot" and not seen.among:
                    named = roster.is_mentioned(holding.owner, seen.value)
                    yield (channel._replace(number=0), True), sight, str(named)


def _is_common(shown: Shown, seen: Field, story: Story) -> bool:
    """Whether the next seat was shown the same at about that time."""
    near = story.around(((shown.viewer or 0) + 1) % story.roster.size, shown.at)
    return any(other.value == seen.value for each in near for other in each.by_place.get(seen.place, ()))


def _clearest(tracked: Tracked) -> tuple[bool, bool, float]:
    return not tracked.is_sure, not tracked.is_copy, -tracked.bits


def _orders(texts: Iterable[str]) -> float:
    """In bits: the number of ways to arrange these."""
    counts = Counter(texts)
    return (math.lgamma(counts.total() + 1) - sum(math.lgamma(n + 1) for n in counts.values())) / math.log(2)


def _bits(readings: list[tuple[Holding, str]]) -> float:
    """How unlikely it is that shuffled readings would follow the secret as these do; 0 if these do not."""
    rule: dict[str, str] = {}
    if any(rule.setdefault(holding.text, text) != text for holding, text in readings):
        return 0
    by_slot, by_deal = defaultdict[int, list[str]](list), defaultdict[Story, list[str]](list)
    for holding, text in readings:
        by_slot[holding.owner].append(text)
        by_deal[holding.story].append(text)
    # Shuffled within each slot, so that what goes with the slot alone counts for nothing.
    shuffles = sum(map(_orders, by_slot.values()))
    if len({tuple(sorted(texts)) for texts in by_deal.values()}) <= len(by_deal) / 2 and len(by_slot) > 1:
        # Where deals hand out the same things, one seat's says much about the next one's.
        shuffles = min(shuffles, sum(map(_orders, by_deal.values())))
    return shuffles - min(_orders(rule.values()), _ordered_rules(readings))


def _ordered_rules(readings: list[tuple[Holding, str]]) -> float:
    """In bits: how many rules are as simple as this one, if it scales a number or sorts it into bands."""
    if not all(type(holding.value) in (int, float) for holding, _ in readings):
        return math.inf
    bands = [text for text, _ in groupby(text for _, text in sorted(readings, key=lambda each: each[0].value))]
    if len(bands) > len(set(bands)):
        return math.inf
    try:
        numbers = list(map(float, bands))
    except ValueError:
        return _orders(bands)
    return 1 if sorted(numbers) in (numbers, numbers[::-1]) else _orders(bands)


def private_values(stories: Sequence[Story], slack: float = 0.0) -> list[Private]:
    """The declared secrets, and the fields that look private. With `slack`, frames that just missed a move count."""
    declared = [each for each in stories[0].profile.all_secrets if each.owner != "nobody"]
    found = [Private(Candidate(secret, "declared"), stories, slack) for secret in declared]
    known = {pattern for each in found for pattern in each.held.patterns}
    for candidate in candidates(stories):
        path = candidate.secret.path
        if not any(is_within(path, each) or is_within(each, path) for each in known):
            found.append(Private(candidate, stories, slack))
    return [each for each in found if not each.is_open and each.held.holdings]
