"""Finds the places that show a secret's value, as it is or in another spelling, to those who do not own it."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from coworld_author.analysis.secrets.fields import Field, is_blank, spelled, stems
from coworld_author.analysis.secrets.holdings import Held, Holding
from coworld_author.analysis.secrets.story import Shown, is_indexed

# A match that chance would give once in a thousand runs, after allowing for all the places that were tried.
SURE_BITS = 10
SUSPECT_BITS = 4
# A place may show another value this often, for each value that it has right.
STRAYS = 0.1
_MOST_CHANNELS = 300
_MOST_VIEWERS = 9
_USUAL = 0.75


class Channel(NamedTuple):
    """A place in the frames to one audience, and how it says whose value it shows."""

    on_global: bool
    place: str
    link: Literal["entry", "cell", "slot", "neighbour", "same-field"]
    number: int = 0
    """The owner's slot, or how many seats on from the viewer it sits."""

    def carries(self, holding: Holding, viewer: int | None) -> bool:
        """Whether this is a place where that viewer could be shown that holding."""
        if self.on_global != (viewer is None) or (self.link == "cell") != bool(holding.cell):
            return False
        if self.link == "neighbour":
            return (holding.owner - (viewer or 0)) % holding.story.roster.size == self.number
        return self.link != "slot" or holding.owner == self.number


class Sight(NamedTuple):
    """A field of a frame, beside the value that it may give away."""

    shown: Shown
    field: Field
    holding: Holding


@dataclass
class Copies:
    """What one channel showed, beside what the owners held at the time."""

    held: Held
    channel: Channel
    matches: list[Sight] = field(default_factory=list)
    stale: list[Sight] = field(default_factory=list)
    """It showed the value before."""
    misses: set[tuple[Holding, str]] = field(default_factory=set)
    tried: int = 1

    @property
    def pattern(self) -> str:
        return (self.matches or self.stale)[0].field.pattern

    @property
    def has_the_secrets_name(self) -> bool:
        return any(stems(self.pattern) == stems(pattern) for pattern in self.held.patterns)

    def bits(self, sights: list[Sight]) -> float:
        """What a slot has in most deals, such as its opening purse, would match a constant, so it is left out."""
        deals = set(self.held.deals)
        holdings = {each.holding for each in sights if each.holding.story in deals}
        seen_in = Counter(owner for _, owner in {(each.story, each.owner) for each in holdings})
        held_in = Counter(key for _, key in {(each.story, (each.owner, each.text)) for each in holdings})
        rare = (each for each in holdings if held_in[each.owner, each.text] <= max(1, seen_in[each.owner] * _USUAL))
        return sum(map(self.held.surprise, rare))

    def is_beyond_chance(self, sights: list[Sight]) -> bool:
        return self.bits(sights) >= SURE_BITS + math.log2(self.tried)

    def cannot_make_up_for_its_misses(self, most_matches: int) -> bool:
        """Whether `current` and `earlier` will be empty. In the other links, a miss may be a mask or a fair deal."""
        return self.channel.link in ("slot", "neighbour") and len(self.misses) > STRAYS * most_matches

    def current(self) -> list[Sight]:
        """The sights of a value that was still held; none unless the channel shows nothing else but a mask."""
        matches, misses = self.matches, Counter(text for _, text in self.misses)
        if self.stale:
            # The last round's value equals this round's now and then, but never from the moment that it changes.
            matches = [each for each in matches if each.shown.at <= each.holding.fresh_until]
            lagging = {each.holding for each in self.stale} - {each.holding.previous for each in matches}
            if len(lagging) > len({each.holding for each in matches}) / 2:
                return []
        if misses and self.channel.link in ("entry", "cell"):
            mask = misses.most_common(1)[0][0]
            del misses[mask]
            matches = [each for each in matches if each.holding.text != mask]
        return matches if misses.total() <= STRAYS * len({each.holding for each in matches}) else []

    def earlier(self) -> list[Sight]:
        """The sights of a value that had been replaced; none unless the channel shows only those."""
        return self.stale if len(self.misses) <= STRAYS * len({each.holding for each in self.stale}) else []


def channels(held: Held, shown: Shown, seen: Field, holding: Holding) -> Iterator[Channel]:
    """The ways in which this field could be showing that holding."""
    viewer, owner = shown.viewer, holding.owner
    is_own_field = held.is_own_field(seen.pattern)
    if holding.cell:
        if (seen.path[-1], seen.among) == holding.cell and (viewer is None or not is_own_field):
            yield Channel(viewer is None, seen.pattern, "cell")
    elif is_own_field and viewer is not None:
        if (seen.pattern in held.patterns and not seen.among) or f"{seen.pattern}[*]" in held.patterns:
            yield Channel(False, seen.place, "same-field")
    elif seen.seat is not None:
        if seen.seat == owner:
            yield Channel(viewer is None, seen.place, "entry")
    else:
        yield Channel(viewer is None, seen.place, "slot", owner)
        if viewer is not None:
            yield Channel(False, seen.place, "neighbour", (owner - viewer) % holding.story.roster.size)


def moments_of(held: Held) -> Iterator[tuple[Shown, Holding]]:
    for story, timelines in held.timelines.items():
        for viewer in story.viewers[:_MOST_VIEWERS]:
            others = [line for line in timelines if line[0].owner != viewer]
            for shown in story.sample(story.in_play(viewer)):
                yield from ((shown, line.at(shown.at)) for line in others)


def copies_of(held: Held, moments: Sequence[tuple[Shown, Holding]]) -> list[Copies]:
    """Each channel that showed a value of the secret in these moments, unless it plainly did so by chance."""
    hits = _hits(held, moments)
    found = {channel: Copies(held, channel, tried=len(hits)) for channel, _ in hits.most_common(_MOST_CHANNELS)}
    too_large_to_hit = sum(not is_indexed(each.value) for each in held.holdings)
    places = defaultdict[bool, Counter[str]](Counter)
    for channel in found:
        places[channel.on_global][channel.place] += 1
    for shown, holding in moments:
        followed = places[shown.viewer is None]
        for seen in [seen for place, count in followed.items() if count for seen in _at(shown, place, holding)]:
            for channel in channels(held, shown, seen, holding):
                if copies := found.get(channel):
                    _note(copies, Sight(shown, seen, holding))
                    # At a large table, hundreds of places hit now and then. Following them all takes seconds.
                    if copies.cannot_make_up_for_its_misses(hits[channel] + too_large_to_hit):
                        del found[channel]
                        followed[channel.place] -= 1
    return [each for each in found.values() if each.matches or each.stale]


def _hits(held: Held, moments: Sequence[tuple[Shown, Holding]]) -> Counter[Channel]:
    """How often each channel had an owner's value, or its value before."""
    hits = Counter[Channel]()
    for shown, holding in moments:
        for each in (holding, holding.previous):
            if each is None or each.is_blank:
                continue
            for text in each.spellings:
                for seen in shown.by_text.get(text, ()):
                    hits.update(channels(held, shown, seen, each))
    return hits


def _at(shown: Shown, place: str, holding: Holding) -> list[Field]:
    if holding.cell and place.endswith("[*]"):
        return shown.by_place.get(f"{place[:-3]}[{holding.cell[0]}]") or shown.by_place.get(place, [])
    return shown.by_place.get(place, [])


def _note(copies: Copies, sight: Sight) -> None:
    holding, text = sight.holding, spelled(sight.field.value)
    before = holding.previous
    if text in holding.spellings:
        if not holding.is_blank:
            copies.matches.append(sight)
    elif before and text in before.spellings:
        if not before.is_blank:
            copies.stale.append(sight._replace(holding=before))
    elif copies.channel.link == "same-field" or not (holding.is_blank or is_blank(sight.field.value)):
        copies.misses.add((holding, "<count>" if _counts(sight) else text))


def _counts(sight: Sight) -> bool:
    return type(sight.field.value) is int and isinstance(sight.holding.value, list | dict)
