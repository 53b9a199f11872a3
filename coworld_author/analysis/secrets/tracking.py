"""Finds what others see that goes with a value which only one seat was told, from deal to deal.

Only what is shown before anything has been played counts: a seat's moves give its secret away in any game, and rules
may reveal it later.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from typing import NamedTuple

from coworld_author.analysis.secrets.copies import (
    SURE_BITS,
    SUSPECT_BITS,
    Channel,
    Copies,
    Sight,
    channels,
    copies_of,
    moments_of,
)
from coworld_author.analysis.secrets.discovery import Candidate, candidates, is_open, is_public
from coworld_author.analysis.secrets.fields import Field, is_blank, is_count_of, is_within, key_of, spelled, stems
from coworld_author.analysis.secrets.holdings import Held, Holding
from coworld_author.analysis.secrets.story import Shown, Story

MORE_DEALS = "more-deals"

_MOST_VIEWERS = 7
_FRAMES = 3
_EARLY = 12
_NEARLY_ALL = 0.8
_ALLY = re.compile(r"(?i)partner|team|(?<![a-z])(all(y|ies)|mates?|friends?)(?![a-z])")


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


class _Value(NamedTuple):
    field: Field
    text: str
    is_common: bool


class Private:
    """A value that only one seat seems to be told, and all that goes with it."""

    def __init__(self, candidate: Candidate, held: Held, slack: float) -> None:
        self.candidate, self.held, self.slack = candidate, held, slack
        self._profile = held.stories[0].profile
        self._hides = self._profile.hides_information.value
        self._moments = [moment for moment in moments_of(self.held) if self._is_fresh(*moment)]
        copies = [each for each in copies_of(held, self._moments) if each.current()]
        self._by_rule = {each.channel for each in copies if self._is_by_rule(each)}
        copies = [each for each in copies if each.channel not in self._by_rule]
        is_guessed = candidate.sign != "declared"
        self.is_open = is_guessed and (self._tells_the_rivals() or any(map(self._is_shown_on_purpose, copies)))
        found = [] if self.is_open else [*filter(None, map(self._copied, copies)), *self._functions()]
        self.tracked = sorted((each for each in found if self._counts(each)), key=_clearest)

    def _tells_the_rivals(self) -> bool:
        """Where two seats always share out the same two roles, each knows the other's."""
        deals = {frozenset(each.text for each in self.held.firsts(story)) for story in self.held.deals}
        return self.held.stories[0].roster.size == 2 and len(self.held.deals) > 3 and list(map(len, deals)) == [2]

    def _is_by_rule(self, copies: Copies) -> bool:
        # Where the game masks a value for some seats, it has chosen to leave it there for the others.
        is_left = not copies.channel.on_global and self.candidate.sign == "masked"
        if is_left and copies.pattern in self.held.patterns:
            return True
        sights = copies.current()
        is_a_copy = sights[0].holding.is_word or copies.bits(sights) >= SUSPECT_BITS
        return is_a_copy and copies.channel.link != "same-field" and not self._reaches_all(copies.channel, sights)

    def _reaches_all(self, channel: Channel, sights: list[Sight]) -> bool:
        """A slip shows every value to all who are sent that place. Rules pick: a rival in sight, a team-mate."""
        kinds = {each.holding.story.topic(each.shown) for each in sights}
        seen = {(each.holding, each.shown.viewer) for each in sights}
        is_dealt = all(holding.is_first for holding, _ in seen)
        due = set(seen)
        deals = set(self.held.deals)
        for shown, holding in self._moments:
            story, viewer = holding.story, shown.viewer
            if story not in deals or holding.is_blank or (is_dealt and not holding.is_first):
                continue
            # A seat whose turn is yet to come has not been passed over.
            is_due = story.topic(shown) in kinds or kinds.isdisjoint(map(story.topic, story.shown[viewer][:_EARLY]))
            if is_due and channel.carries(holding, viewer):
                due.add((holding, viewer))
        return len(seen) >= _NEARLY_ALL * len(due)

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
        return not channel.on_global and not self._hides

    def _counts(self, tracked: Tracked) -> bool:
        shown, field, _ = tracked.sights[0]
        is_weak = self.candidate.sign == "dealt" or (self.candidate.sign == "named" and not self._hides)
        is_spared = is_open if is_weak else is_public
        # `sheriff: 2` is an office, which all may know, and `wolf: 2` is not.
        key = key_of(field.pattern)
        is_an_office = key not in self._profile.secret_keys and any(key == each.text for each in self.held.holdings)
        is_an_allys = shown.viewer is not None and _ALLY.search(key)
        if is_an_office or is_an_allys or is_spared(field.pattern, self._profile):
            return False
        return tracked.bits >= SUSPECT_BITS

    def _copied(self, copies: Copies) -> Tracked | None:
        if copies.channel.link == "same-field":
            return None
        sights = list({each.holding: each for each in copies.current()}.values())
        return Tracked(self.candidate, sights, True, copies.bits(sights) - math.log2(copies.tried))

    def _functions(self) -> Iterator[Tracked]:
        seen = defaultdict[tuple[Channel, bool], dict[Holding, tuple[Sight, str]]](dict)
        disputed = {(channel, False) for channel in self._by_rule if channel.link == "entry"}
        sights = defaultdict[tuple[Channel, bool], list[Sight]](list)
        for story in self.held.deals:
            values_in = cache(partial(_values_in, story))  # Each frame is set beside every owner.
            for holding in self.held.firsts(story):
                latest = {
                    (key, shown.viewer): (sight, text)
                    for shown in self._first_frames(story, holding)
                    for key, sight, text in self._readings(shown, values_in(shown), holding)
                }
                for (key, _), reading in latest.items():
                    sights[key].append(reading[0])
                    # What seats disagree on is their own knowledge, as a wolf's of its pack is.
                    if seen[key].setdefault(holding, reading)[1] != reading[1]:
                        disputed.add(key)
        varied = [key for key, each in seen.items() if key not in disputed and len({x for _, x in each.values()}) > 1]
        for key in varied:
            readings = seen[key].values()
            if not all(is_count_of(sight.field.value, sight.holding.value) for sight, _ in readings):
                bits = _bits([(sight.holding, text) for sight, text in readings]) - math.log2(len(varied))
                if bits >= SUSPECT_BITS and (key[0].link != "entry" or self._reaches_all(key[0], sights[key])):
                    yield Tracked(self.candidate, [sight for sight, _ in readings], False, bits)

    def _first_frames(self, story: Story, holding: Holding) -> Iterator[Shown]:
        for viewer in story.viewers[:_MOST_VIEWERS]:
            if viewer != holding.owner:
                fresh = [each for each in story.in_play(viewer)[: 4 * _FRAMES] if self._is_fresh(each, holding)]
                strict = sum(each.at <= holding.fresh_until for each in fresh)
                yield from fresh[: strict + 1][-_FRAMES:]

    def _readings(
        self, shown: Shown, values: Sequence[_Value], holding: Holding
    ) -> Iterator[tuple[tuple[Channel, bool], Sight, str]]:
        """Each field by its value, and by whether it names the owner, as `waiting_for: [2]` does."""
        roster = holding.story.roster
        for seen, text, is_common in values:
            for channel in channels(self.held, shown, seen, holding):
                # One seat's view alone cannot be told from its own secret, which in turn limits the others'.
                if channel.link == "entry" or (channel.link == "slot" and is_common):
                    sight = Sight(shown, seen, holding)
                    yield (channel, False), sight, text
                    if channel.link == "slot" and not seen.among:
                        named = roster.is_mentioned(holding.owner, seen.value)
                        yield (channel._replace(number=0), True), sight, str(named)


def _values_in(story: Story, shown: Shown) -> list[_Value]:
    return [
        _Value(seen, "" if is_blank(seen.value) else spelled(seen.value), _is_common(shown, seen, story))
        for seen in shown.fields
        if not isinstance(seen.value, dict) and key_of(seen.pattern) not in story.profile.clock_keys
    ]


def _is_common(shown: Shown, seen: Field, story: Story) -> bool:
    """Whether it is on /global, or the next seat was shown the same at about that time."""
    if shown.viewer is None:
        return True
    near = story.around((shown.viewer + 1) % story.roster.size, shown.at)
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


def private_values(stories: Sequence[Story], slacks: Sequence[float] = (0.0,)) -> list[Private]:
    """The declared secrets, and the fields that look private, once for each slack.

    A slack is the seconds by which a frame may follow the first move, and still count as shown before it.
    """
    declared = [each for each in stories[0].profile.all_secrets if each.owner != "nobody"]
    held = [(Candidate(secret, "declared"), Held(secret, stories)) for secret in declared]
    known = {pattern for _, each in held for pattern in each.patterns}
    for candidate in candidates(stories):
        path = candidate.secret.path
        if not any(is_within(path, each) or is_within(each, path) for each in known):
            held.append((candidate, Held(candidate.secret, stories)))
    found = (Private(candidate, each, slack) for slack in slacks for candidate, each in held if each.holdings)
    return [each for each in found if not each.is_open]
