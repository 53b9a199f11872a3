"""Finds the fields that /global shows while a seat's frame of the same moment masks them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from coworld_author.analysis.secrets.discovery import is_public
from coworld_author.analysis.secrets.fields import (
    Field,
    children,
    is_blank,
    is_count_of,
    is_within,
    key_of,
    spelled,
    stems,
)
from coworld_author.analysis.secrets.story import Shown, Story

ABSENT = object()
_MOST_SEATS = 8
_MOST_FRAMES = 40
_MOST_ITEMS = 400
_LEAST_SHARE = 0.25
_NOBODY_IS_TOLD = re.compile(r"(?i)^(.*_)?(deck|draw_?pile|solution|answer|mines)$|secret|hidden|private")
_DIGEST = re.compile(r"(?i)hash|digest|commit|sha\d")
_COUNTER = re.compile(r"(?i)turn|round|tick|step|day")


class Masked(NamedTuple):
    story: Story
    public: Shown
    field: Field
    """As /global has it."""
    seat: Shown | None
    mask: Any


@dataclass
class _Tally:
    """How one field of /global compares with the seats' frames."""

    masked: list[Masked] = field(default_factory=list)
    differing: list[Masked] = field(default_factory=list)
    same: int = 0
    """The times that a seat was shown what is not its own."""
    own: set[str] = field(default_factory=set)
    """The values that a seat was shown in its own entry."""
    own_matches: int = 0
    """The times that /global had a seat's own value, less the times that it had another."""
    moved: int = 0
    """The times that a seat was shown a value where /global has none."""

    def evidence(self) -> list[Masked]:
        # Then /global is of another moment, or the seat sees the same things from its own side.
        if self.own_matches < 0 or self.moved > len(self.masked or self.differing) / 2:
            return []
        stand_ins = {spelled(each.mask) for each in self.differing}
        # A 0 or a "back" is a mask if it stands for one true value after another.
        is_one_mask = len(stand_ins) == 1 and len({spelled(each.field.value) for each in self.differing} & self.own) > 1
        found = [each for each in self.masked if each.mask is not ABSENT or self.own]
        if is_one_mask:
            found += self.differing
        is_lasting = len({each.seat for each in found}) > 1 and len(found) >= _LEAST_SHARE * (len(found) + self.same)
        return found if is_lasting else []


def masked_on_global(stories: Sequence[Story]) -> list[Masked]:
    """One example of each such field."""
    tallies, profile = defaultdict[str, _Tally](_Tally), stories[0].profile
    for story in stories[:3]:
        for slot in story.slots[:_MOST_SEATS]:
            for shown in story.sample(story.in_play(slot))[:_MOST_FRAMES]:
                _compare(story, shown, tallies)
    found = [evidence[0] for tally in tallies.values() if (evidence := tally.evidence())]
    found += [*_left_out(stories[0]), *_told_to_nobody(stories)]
    kept = list[Masked]()
    for each in sorted(found, key=lambda each: len(each.field.path)):
        pattern, key = each.field.pattern, key_of(each.field.pattern)
        is_spared = key in profile.turn_keys or key in profile.clock_keys or is_public(pattern, profile)
        if not is_spared and not any(is_within(pattern, other.field.pattern) for other in kept):
            kept.append(each)
    return kept


def _compare(story: Story, shown: Shown, tallies: dict[str, _Tally]) -> None:
    """The frames on both sides of the seat's must agree, since the order of two sockets is a race."""
    near = [each for each in story.around(None, shown.at) if each.at >= story.joined_at or each.at < shown.at]
    in_play = story.in_play(None)
    near = [each for each in near if in_play and each.at <= in_play[-1].at]
    sides = [(each, {pair[0].path: pair for pair in _pairs(story, each, shown)}) for each in near]
    sides = [side for side in sides if side[1]]
    if not sides:
        return
    # Where a turn's number tells which of the two is of the seat's moment, the other has no say.
    gaps = [sum(_is_a_counter_apart(*pair) for pair in pairs.values()) for _, pairs in sides]
    sides = [side for side, gap in zip(sides, gaps, strict=True) if gap == min(gaps)]
    public, pairs = sides[-1]
    is_late = any(_is_behind(*pair) for pair in pairs.values())
    for path, (seen, mine) in pairs.items():
        readings = [other.get(path) for _, other in sides]
        tally, example = tallies[seen.pattern], Masked(story, public, seen, shown, mine)
        is_own, is_told = seen.is_entry and seen.seat == shown.viewer, mine is not ABSENT and not is_blank(mine)
        if any(each is None or is_blank(each[0].value) for each in readings):
            tally.moved += is_told and not is_own and all(each and is_blank(each[0].value) for each in readings)
        elif is_late and not seen.is_entry:
            continue
        elif any(each and each[0].value == mine for each in readings):
            if is_own:
                tally.own.add(spelled(mine))
                tally.own_matches += 1
            else:
                tally.same += 1
        elif mine is ABSENT or _is_mask(mine, seen.value):
            if mine is not ABSENT or (seen.is_entry and not is_own):
                tally.masked.append(example)
        elif is_own:
            tally.own_matches -= spelled(mine) != spelled(seen.value)
        elif seen.is_entry and not isinstance(mine, dict | list):
            tally.differing.append(example)


def _is_a_counter_apart(seen: Field, mine: Any) -> bool:
    return "*" not in seen.pattern and type(seen.value) is type(mine) is int and seen.value != mine


def _is_behind(seen: Field, mine: Any) -> bool:
    return _is_a_counter_apart(seen, mine) and seen.value < mine and bool(_COUNTER.fullmatch(key_of(seen.pattern)))


def _is_mask(mine: Any, value: Any) -> bool:
    if is_count_of(mine, value):
        return True
    if isinstance(value, bool) or value == 0:
        return False
    if isinstance(mine, list) and isinstance(value, list) and len(mine) == len(value):
        return False  # It is compared item by item.
    return is_blank(mine)


def _pairs(story: Story, public: Shown, shown: Shown) -> Iterator[tuple[Field, Any]]:
    """Each field of /global with the seat's value in its place. Either may wrap the state in an object of its own."""
    theirs, mine = public.read(), shown.read()
    if theirs is None or mine is None or not (isinstance(theirs.value, dict) and isinstance(mine.value, dict)):
        return
    pending = [(theirs, mine.value)]
    inner = [each for each in children(theirs, story.roster) if isinstance(each.value, dict)]
    pending += [(each, mine.value) for each in inner if each.path[0] not in mine.value and _alike(each, mine.value)]
    wrapped = (value for key, value in mine.value.items() if isinstance(value, dict) and key not in theirs.value)
    pending += [(each, value) for value in wrapped for each in (theirs, *inner) if _alike(each, value)]
    for parent, holder in pending:
        for child in children(parent, story.roster):
            key = child.path[-1]
            value = holder.get(key, ABSENT) if isinstance(holder, dict) else holder[key]
            if value is not ABSENT or child.is_entry:
                yield child, value
            is_alike = type(value) is type(child.value) and isinstance(value, dict | list)
            if is_alike and (isinstance(value, dict) or len(value) == len(child.value)) and len(pending) < _MOST_ITEMS:
                pending.append((child, value))


def _alike(theirs: Field, mine: dict[str, Any]) -> bool:
    return len(theirs.value.keys() & mine.keys()) >= max(2, len(mine) / 2)


def _left_out(story: Story) -> Iterator[Masked]:
    """Items of a list, such as whispers or units in the fog, that one seat is sent and another never is."""
    sent = {slot: set[str]() for slot in story.slots[:_MOST_SEATS]}
    holes = dict[tuple[int, str], Masked]()
    in_play = story.in_play(None)
    for slot, items in sent.items():
        for shown in story.sample(story.shown[slot])[:_MOST_FRAMES]:
            items |= {spelled(each.value) for each in shown.fields if each.among and isinstance(each.value, dict)}
            near = story.around(None, shown.at)
            if in_play and near[-1].at <= in_play[-1].at and shown.at <= story.last_move(slot):
                for hole in _holes(story, near, shown):
                    holes.setdefault((slot, spelled(hole.field.value)), hole)
    for (slot, text), hole in holes.items():
        if text not in sent[slot] and any(text in items for items in sent.values()):
            yield hole


def _holes(story: Story, near: list[Shown], shown: Shown) -> Iterator[Masked]:
    """A seat that is merely behind lacks the last items, and one that is sent the latest few lacks the first."""
    for seen, mine in _pairs(story, near[-1], shown):
        if isinstance(seen.value, list) and isinstance(mine, list) and len(mine) < len(seen.value) <= _MOST_ITEMS:
            has = [index for index, item in enumerate(seen.value) if item in mine]
            if has and len(has) >= len(mine):
                for item in list(children(seen, story.roster))[has[0] : has[-1]]:
                    is_lasting = spelled(item.value) in near[0].by_text or len(near[0].fields) < len(near[-1].fields)
                    if isinstance(item.value, dict) and item.value not in mine and is_lasting:
                        yield Masked(story, near[-1], item, shown, ABSENT)


def _told_to_nobody(stories: Sequence[Story]) -> Iterator[Masked]:
    """A field with a name such as `deck`, which changes with the seed and of which no seat is sent anything."""
    found = defaultdict[str, dict[str, Masked]](dict)
    for story in stories:
        for shown in story.in_play(None)[:4]:
            for seen in shown.fields:
                is_telling = isinstance(seen.value, list | dict | str) and not is_blank(seen.value)
                key = key_of(seen.pattern)
                is_named = is_telling and not seen.among and _NOBODY_IS_TOLD.search(key) and not _DIGEST.search(key)
                if is_named and not any(each.story is story for each in found[seen.pattern].values()):
                    found[seen.pattern].setdefault(repr(seen.value), Masked(story, shown, seen, None, ABSENT))
    main = stories[0]
    sent = [seen for slot in main.slots for each in main.sample(main.in_play(slot)) for seen in each.fields if found]
    for pattern, examples in found.items():
        first = next(iter(examples.values()))
        is_sent = any(stems(seen.pattern) == stems(pattern) and type(seen.value) is not int for seen in sent)
        if sent and len(examples) > 1 and not is_sent and not any(seen.value == first.field.value for seen in sent):
            yield first
