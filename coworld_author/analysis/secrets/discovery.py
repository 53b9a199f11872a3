"""Guesses, from what seats were sent, which values only one of them was told."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from coworld_author.analysis.secrets.fields import Field, is_blank, is_within, key_of, spelled
from coworld_author.analysis.secrets.story import Story
from coworld_author.profile import GameProfile, Secret

_FRAMES = 12
_MOST_CANDIDATES = 16

Sign = Literal["declared", "masked", "named", "dealt"]


class Candidate(NamedTuple):
    secret: Secret
    sign: Sign
    """Why it is taken for private. `dealt` is the weakest: it differs by seat and by seed, and never changes."""


@dataclass
class _Entries:
    """What seats were shown of one field in their own entry, and in the others'."""

    own: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    own_is_a_list: bool = False
    names_its_seat: bool = True

    def is_masked(self, rivals: float) -> bool:
        if len(set(self.own)) < 2 or self.names_its_seat:
            return False
        are_counts = self.own_is_a_list and all(text.isdigit() for text in self.others)
        is_one_mask = len(set(self.others)) == 1 and self.own.count(self.others[0]) <= len(self.own) / 2
        return are_counts or is_one_mask or len(self.others) <= len(self.own) * rivals / 2


def is_open(pattern: str, profile: GameProfile) -> bool:
    """Whether a field is no secret, by the settings or by its name."""
    key = key_of(pattern)
    names = (profile.open_keys, profile.clock_keys, profile.id_keys, profile.token_keys)
    is_named_open = any(key in each for each in names) and key not in profile.secret_keys
    return is_named_open or is_public(pattern, profile)


def is_public(pattern: str, profile: GameProfile) -> bool:
    return any(is_within(pattern, path.removesuffix("[*]")) for path in profile.public_fields.value)


def candidates(stories: Sequence[Story]) -> list[Candidate]:
    profile = stories[0].profile
    found = [*_masked_entries(stories), *_own_fields(stories)] if stories[0].roster.size > 1 else []
    kept = list[Candidate]()
    for each in sorted(
        found, key=lambda each: (each.sign == "dealt", each.secret.owner != "entry", len(each.secret.path))
    ):
        path = each.secret.path
        is_spared = is_public(path, profile) if each.sign == "masked" else is_open(path, profile)
        # A history repeats the state's keys, and with them the same secrets.
        others = [other.secret.path for other in kept]
        is_known = any(is_within(path, x) or is_within(x, path) or key_of(path) == key_of(x) for x in others)
        if not is_spared and not is_known:
            kept.append(each)
    return kept[:_MOST_CANDIDATES]


def _opening(story: Story, viewer: int | None) -> Iterator[Field]:
    for shown in story.sample(story.in_play(viewer) or story.shown[viewer][:2])[:_FRAMES]:
        yield from shown.fields


def _masked_entries(stories: Sequence[Story]) -> Iterator[Candidate]:
    entries = defaultdict[str, _Entries](_Entries)
    for story in stories:
        for slot in story.slots:
            for seen in _opening(story, slot):
                if seen.is_entry and not isinstance(seen.value, dict) and not is_blank(seen.value):
                    entry = entries[seen.pattern]
                    (entry.own if seen.seat == slot else entry.others).append(spelled(seen.value))
                    entry.names_its_seat &= story.roster.slot_of(seen.value) == seen.seat
                    entry.own_is_a_list |= seen.seat == slot and isinstance(seen.value, list) and len(seen.value) > 1
    for pattern, entry in entries.items():
        if entry.is_masked(stories[0].roster.size - 1) and key_of(pattern) not in stories[0].profile.turn_keys:
            yield Candidate(Secret(pattern, "entry", "replaced"), "masked")


def _own_fields(stories: Sequence[Story]) -> Iterator[Candidate]:
    """Fields outside lists, in which seats are told different things."""
    told = defaultdict[str, dict[tuple[Story, int], list[Field]]](dict)
    for story in stories:
        for slot in story.slots:
            for seen in _opening(story, slot):
                if "*" not in seen.pattern and not isinstance(seen.value, dict) and seen.seat is None:
                    told[seen.pattern].setdefault((story, slot), []).append(seen)
    on_global = {seen.pattern for story in stories for seen in _opening(story, None) if not is_blank(seen.value)}
    for pattern, lists in told.items():
        if pattern not in on_global and (sign := _sign(pattern, lists, stories[0].profile)):
            yield Candidate(Secret(pattern, "receiver", "replaced"), sign)


def _sign(pattern: str, told: dict[tuple[Story, int], list[Field]], profile: GameProfile) -> Sign | None:
    by_story, by_slot = defaultdict[Story, set[str]](set), defaultdict[int, set[str]](set)
    gaps = defaultdict[Story, set[tuple[bool, ...]]](set)
    for (story, slot), fields in told.items():
        first = next((each.value for each in fields if not is_blank(each.value)), None)
        by_story[story].add(spelled(first))
        by_slot[slot].add(spelled(first))
        if isinstance(first, list) and any(item is None or item == "?" for item in first):
            gaps[story].add(tuple(map(is_blank, first)))
    if all(len(values) == 1 for values in by_story.values()):
        return None
    # A board that fills up has its gaps in other places at other times, but no seat has one where an earlier had none.
    if any(_cross(one, other) for shapes in gaps.values() for one in shapes for other in shapes):
        return "masked"
    varies = any(len(values) > 1 for values in by_slot.values())
    if any(key in profile.secret_keys for key in pattern.split(".")[1:]):
        return "named" if varies or len(by_story) == 1 else None
    stays = all(len({spelled(each.value) for each in fields}) == 1 for fields in told.values())
    return "dealt" if varies and stays else None


def _cross(one: tuple[bool, ...], other: tuple[bool, ...]) -> bool:
    return len(one) == len(other) and {(True, False), (False, True)} <= set(zip(one, other, strict=True))
