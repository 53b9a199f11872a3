"""Lists the wrong moves that can be made from a recorded episode's actions, the most telling first."""

import json
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from coworld_author.analysis.actions import Action, fields, general
from coworld_author.analysis.differences import NOT_JSON, KeyPath, parse
from coworld_author.analysis.topics import is_handshake
from coworld_author.evidence.episode import Episode, seat_frames
from coworld_author.evidence.wrong_moves import MARKUP, Change, Edit
from coworld_author.manifest.text import dotted, printable
from coworld_author.profile import GameProfile

_FRAMES_READ = 2_000
_LARGEST_READ = 2**16
_MOST_SHAPES = 16
_MOST_FIELDS = 24
_MOST_TYPES = 8
_SAMPLES = 60
# Below the 64 KiB at which many servers hang up, so that it reaches the rules.
_LONG_TEXT = 20_000
_ODD_TEXT = "\u202e<b>%s%n{0}'\\\x00🦀é"
_BEFORE_ALL = -1
_NUMBER = re.compile(rb"-?\d{1,15}(\.\d{1,15})?")
# What a recording holds in place of a token or a secret. It is never sent for another seat.
_MASKED = re.compile(r"<[^<>]+>")


@dataclass
class Shape:
    """The recorded actions that have the same fields."""

    name: str
    samples: list[tuple[int, Action]] = field(default_factory=list)
    """Some of them, each with its seat."""
    turns: Counter[int] = field(default_factory=Counter)
    """How many each seat sent."""
    is_opening: bool = True
    """Seats say it only on joining, and play with other messages."""
    chosen: set[KeyPath] = field(default_factory=set)
    """The fields that were seen to be no copy from the game's frame."""


@dataclass(frozen=True)
class Idea:
    """A change that has no seat yet."""

    how: Edit
    what: str
    value: str = ""
    times: int = 1
    path: KeyPath = ()
    only_for: int | None = None
    rank: int = 0
    is_envelope: bool = False
    """It changes a type or a turn's number. Games drop such a message without spending the seat's turn."""

    def given_to(self, slot: int, shape: Shape) -> Change:
        own = {"how": self.how, "what": self.what, "path": self.path, "value": self.value, "times": self.times}
        return Change.model_validate({"slot": slot, "shape": shape.name, **own})


def shapes_of(episode: Episode, profile: GameProfile) -> list[Shape]:
    """The commonest first."""
    said = [entry for seat in episode.record.seats for entry in _actions(episode, seat.slot)]
    names = [action.shapes(profile) for _, _, action, _ in said]
    types: dict[str, Counter[str]] = defaultdict(Counter)
    for each in names:
        types[each[0]][each[-1]] += 1
    shapes: dict[str, Shape] = {}
    sent_by = Counter(slot for slot, *_ in said)
    for (slot, number, action, asked), each in zip(said, names, strict=True):
        # A first byte that keeps changing is a value, such as the turn's number.
        kinds = types[each[0]]
        is_typed = len(kinds) <= _MOST_TYPES and (action.is_text or kinds.total() >= 3 * len(kinds))
        name = each[-1] if is_typed else each[0]
        shape = shapes.setdefault(name, Shape(name))
        shape.turns[slot] += 1
        is_first = number == 0 or is_handshake(number, action.data, profile)
        shape.is_opening &= is_first and sent_by[slot] > number + 1
        if shape.turns[slot] <= _SAMPLES:
            shape.samples.append((slot, action))
            shape.chosen |= _not_copied(action.value, parse(asked))
    return sorted(shapes.values(), key=lambda shape: -shape.turns.total())[:_MOST_SHAPES]


def _actions(episode: Episode, slot: int) -> Iterator[tuple[int, int, Action, bytes]]:
    """Each with its seat, its number, and the frame before it."""
    number, asked = 0, b""
    for frame in islice(episode.frames(seat_frames(slot)), _FRAMES_READ):
        if frame.sender == "game":
            asked = frame.data if frame.size <= _LARGEST_READ else b""
        elif frame.size <= _LARGEST_READ:
            yield slot, number, Action(frame.data, frame.kind == "text"), asked
            number += 1


def _not_copied(message: Any, frame: Any) -> set[KeyPath]:
    given = frame if isinstance(frame, dict) else {}
    return {general(path) for path, value in fields(message) if given.get(path[0], NOT_JSON) != value}


def ideas_for(shape: Shape, seats: int, profile: GameProfile, dice: random.Random | None = None) -> list[Idea]:
    """With `dice`, further values are drawn, and the order is theirs."""
    first = shape.samples[0][1]
    if first.value is not NOT_JSON:
        ideas = list(_json_ideas(shape, seats, profile, dice))
    else:
        ideas = list(_word_ideas(shape, seats, dice) if first.is_text else _byte_ideas(shape, dice))
    frame = "a binary" if first.is_text else "a text"
    ideas.append(Idea("reframe", f"sent in {frame} frame", rank=30, is_envelope=True))
    ideas = list({(idea.how, idea.path, idea.value, idea.only_for): idea for idea in reversed(ideas)}.values())[::-1]
    if dice:
        ideas = [replace(idea, rank=dice.randrange(100)) for idea in ideas]
    return sorted(ideas, key=lambda idea: (idea.is_envelope, idea.rank))


def _placed(ideas: Iterator[Idea], path: KeyPath, name: str, is_envelope: bool) -> Iterator[Idea]:
    for rank, idea in enumerate(ideas):
        yield replace(idea, what=f"with {name} {idea.what}", path=path, rank=idea.rank or rank, is_envelope=is_envelope)


def _set(value: str, words: str = "") -> Idea:
    return Idea("set", f"set to {words or value}", value)


def _numbers(seen: Sequence[float], seats: int, dice: random.Random | None) -> Iterator[Idea]:
    yield from map(_set, ("1000000", "-1000000", "NaN", "-1", str(int(max(seen)) + 1), "1e999", str(2**63), "0.5"))
    yield from map(_set, ("0", str(10**12), "1e308", str(seats), "100"))
    if dice is None:
        return
    for _ in range(12):
        near, edge = int(dice.choice(seen)) + dice.randint(-20, 20), 2 ** dice.choice((7, 8, 15, 16, 40, 53, 64, 400))
        yield _set(str(dice.choice((near, near, -near, edge, edge - 1, -edge, round(dice.uniform(-9, 9), 3)))))


def _texts(seen: Sequence[str], dice: random.Random | None) -> Iterator[tuple[str, str]]:
    """Each with its description."""
    sample = seen[0][:_SAMPLES]
    # "e2e4" and "unit-3" keep their form.
    if (beyond := re.sub(r"\d", "9", sample)) != sample:
        yield beyond, ""
        yield re.sub(r"\d+", "99999", sample), ""
    yield re.sub(r"[A-Za-z]", "z", sample) or "z", ""
    yield _ODD_TEXT, "odd characters"
    yield "__proto__", ""
    if dice is None:
        return
    for _ in range(6):
        other = dice.choice(seen)[:_SAMPLES]
        at = dice.randint(0, len(other))
        yield other[:at] + dice.choice(("", "-", "0", " ", "../", "ß", "\t", other)) + other[at + 1 :], ""


def _of_other_seats(seen: Sequence[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    """For each seat, a value that only others sent, such as their slot or their unit."""
    for slot in dict.fromkeys(slot for slot, _ in seen):
        own = [value for sender, value in seen if sender == slot]
        theirs = (value for _, value in seen if value not in own and not _MASKED.search(str(value)))
        yield from ((slot, value) for value in islice(theirs, 1) if len(str(value)) <= _SAMPLES)


def _json_ideas(shape: Shape, seats: int, profile: GameProfile, dice: random.Random | None) -> Iterator[Idea]:
    found: dict[KeyPath, tuple[KeyPath, list[tuple[int, Any]]]] = {}
    for slot, action in shape.samples:
        for path, value in fields(action.value):
            found.setdefault(general(path), (path, []))[1].append((slot, value))
    for key, (path, seen) in islice(found.items(), _MOST_FIELDS):
        is_type = len(path) == 1 and path[0] in profile.message_type_keys.value
        name = f"`{printable(dotted(path))[:_SAMPLES]}`"
        yield from _placed(_for_a_field(path, seen, seats, dice), path, name, is_type or key not in shape.chosen)


def _for_a_field(
    path: KeyPath, seen: Sequence[tuple[int, Any]], seats: int, dice: random.Random | None
) -> Iterator[Idea]:
    values = [value for _, value in seen]
    numbers = [value for value in values if type(value) in (int, float) and abs(value) < 1e15]
    texts = [value for value in values if isinstance(value, str) and not _MASKED.search(value)]
    typical: list[Idea] = []
    if numbers or all(value is None for value in values):
        typical += _numbers(numbers or [0], seats, dice)
    if texts:
        typical += [_set(json.dumps(text), words) for text, words in _texts(texts, dice)]
        typical.insert(1, Idea("extend", f"set to {_LONG_TEXT:,} letters", '"x"', _LONG_TEXT))
        # Only speech has spaces, or is left empty. In any other text the markup would be refused.
        is_free = any(not text or " " in text for text in texts)
        typical.append(replace(_set(json.dumps(MARKUP), "markup"), rank=_BEFORE_ALL if is_free else 0))
        typical += [_set('""'), _set(r'"\ud800"', "half of a surrogate pair"), _set(r'"a\nb"')]
    if any(isinstance(value, list) for value in values):
        typical += [_set("[]"), Idea("repeat", "naming its first item twice"), _set("[null]")]
        typical.append(Idea("repeat", "made very long", times=5_000))
    if any(isinstance(value, dict) for value in values):
        typical.append(_set("{}"))
    if any(isinstance(value, bool) for value in values):
        typical += [_set("true"), _set("false")]
    if general(path)[-1] != path[-1]:
        typical.insert(0, Idea("rename", "under an unknown key", re.sub(r"\d+", "99999", str(path[-1]))))
    yield from typical[:3]
    yield _set("null")
    yield _set('"seven"' if not texts else "7")
    yield Idea("remove", "left out")
    for slot, value in _of_other_seats(seen):
        yield replace(_set(json.dumps(value), f"another seat's value, {json.dumps(value)}"), only_for=slot)
    yield _set("[[]]")
    yield from typical[3:]
    yield from map(_set, ("{}", "true", *([json.dumps(str(numbers[0]))] if numbers else [])))


def _word_ideas(shape: Shape, seats: int, dice: random.Random | None) -> Iterator[Idea]:
    for index in range(min(_MOST_TYPES, max(len(action.words) for _, action in shape.samples))):
        seen = [(slot, action.words[index][0]) for slot, action in shape.samples if index < len(action.words)]
        is_verb = index == 0 and shape.name != "text"
        yield from _placed(_for_a_word(seen, seats, dice), (index,), f"word {index + 1}", is_verb)
    # Speech comes last in a line, so the shortest of the lines with more than the fewest words ends in it.
    lengths = sorted({len(action.words) for _, action in shape.samples if action.data.rstrip(b".!?\n")[-1:].isalpha()})
    if lengths and (last := lengths[min(1, len(lengths) - 1)] - 1) > 0:
        yield Idea("set", f"with word {last + 1} set to markup", MARKUP, path=(last,), rank=_BEFORE_ALL)


def _for_a_word(seen: Sequence[tuple[int, bytes]], seats: int, dice: random.Random | None) -> Iterator[Idea]:
    numbers = [float(word) for _, word in seen if _NUMBER.fullmatch(word)]
    texts = [word.decode(errors="replace") for _, word in seen]
    typical = list(_numbers(numbers, seats, dice)) if numbers else [_set(*each) for each in _texts(texts, dice)]
    yield from typical[:3]
    yield _set("seven" if numbers else "-1")
    yield Idea("remove", "left out")
    for slot, word in _of_other_seats([(slot, text) for (slot, _), text in zip(seen, texts, strict=True)]):
        yield replace(_set(word, f"another seat's value, {word}"), only_for=slot)
    yield from typical[3:]
    yield Idea("set", f"set to {_LONG_TEXT:,} characters", "9" if numbers else "x", _LONG_TEXT)
    yield _set("²", "a digit that is not ASCII")


def _byte_ideas(shape: Shape, dice: random.Random | None) -> Iterator[Idea]:
    size = min(len(action.data) for _, action in shape.samples)
    for offset in range(min(size, _MOST_FIELDS)):
        seen = [(slot, action.data[offset]) for slot, action in shape.samples]
        is_type = offset == 0 and " from " in shape.name
        yield from _placed(_for_a_byte(seen, size - offset, dice), (offset,), f"byte {offset}", is_type)
    for length in sorted({0, 1, size - 1}):
        if 0 <= length < size:
            yield Idea("cut", f"cut to {length} of its bytes", path=(length,), rank=1)
    yield Idea("extend", "with a byte added", "ff", rank=3)
    yield Idea("extend", f"with {_LONG_TEXT:,} bytes added", "ff", _LONG_TEXT, rank=4)


def _for_a_byte(seen: Sequence[tuple[int, int]], room: int, dice: random.Random | None) -> Iterator[Idea]:
    yield from (_set(value, f"0x{value}") for value in ("ff", "80"))
    # In either byte order: -1 or NaN, and the largest and the smallest 32-bit numbers.
    if room >= 4:
        for run in ("ffffffff", "7fffffff", "ffffff7f"):
            yield Idea("set", f"and the next three set to 0x{run}", run)
    values = [(max(value for _, value in seen) + 1) % 256, 0x7F, 0, *(dice.randbytes(8) if dice else ())]
    yield from (_set(f"{value:02x}", f"0x{value:02x}") for value in values)
    for slot, value in _of_other_seats(seen):
        yield replace(_set(f"{value:02x}", f"another seat's value, 0x{value:02x}"), only_for=slot)
