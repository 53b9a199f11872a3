"""The values that each seat held of a secret, and from when to when."""

import base64
import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from coworld_author.analysis.secrets.fields import TOKEN, Field, fields_at, is_blank, is_count_of, is_within, spelled
from coworld_author.analysis.secrets.story import Shown, Story
from coworld_author.profile import Secret

_MOST_CELLS = 64
_MOST_MOVES = 50
_SHORTEST_WORD = 3
_FRAMES_OF_AN_OPENING = 4
_FRAMES_TO_TELL_THE_OWNER = 12


@dataclass(eq=False)
class Holding:
    """One value of a secret, from when its owner was told it until it was replaced."""

    story: Story
    owner: int
    value: Any
    text: str
    told: Shown
    last_told_at: float
    previous: "Holding | None"
    cell: tuple[int, int] | None = None
    """For one item of a list that is partly masked: its index, and the list's length."""
    replaced_at: float = math.inf

    @cached_property
    def is_blank(self) -> bool:
        return is_blank(self.value)

    @property
    def is_first(self) -> bool:
        return self.previous is None or (self.previous.is_blank and self.previous.previous is None)

    @property
    def is_word(self) -> bool:
        return isinstance(self.value, str) and len(self.value) >= _SHORTEST_WORD

    @cached_property
    def spellings(self) -> frozenset[str]:
        """Encodings hide nothing."""
        value, found = self.value, [self.text]
        if type(value) in (str, int) and len(word := str(value)) >= _SHORTEST_WORD:
            data = word.encode(errors="replace")
            found += [base64.b64encode(data).decode()]
            found += [hex(value)] if type(value) is int else [word[::-1], data.hex()]
        elif isinstance(value, list) and len(value) > 1 and all(type(item) in (str, int) for item in value):
            found += [gap.join(map(str, value)) for gap in (" ", ",", ", ", "|")]
        return frozenset(each.casefold() for each in found)

    def was_given_away(self, before: float, *, in_speech: bool = True) -> bool:
        """Whether its owner had sent it, as a claim, a bid or a card played: then the game has not leaked it."""
        for move in self.story.moves(self.owner, self.told.at, before)[-_MOST_MOVES:]:
            sent = Shown(move, self.owner, self.story.roster).by_text
            if self.text in sent or (
                in_speech and self.is_word and any(self.text in TOKEN.findall(text) for text in sent)
            ):
                return True
        return False

    @cached_property
    def last_move_at(self) -> float:
        """When its owner last acted on it, or else was last told it."""
        moves = self.story.moves(self.owner, self.told.at, self.replaced_at)
        return moves[-1].at if moves else self.last_told_at

    @cached_property
    def ends_at(self) -> float:
        """Until then it is surely still held: a game may move on before it tells the owner."""
        return math.inf if self.replaced_at == math.inf else max(self.last_told_at, self.last_move_at)

    @cached_property
    def fresh_until(self) -> float:
        """Until then nothing has been played that could give it away, or that the rules could answer by showing it."""
        story, start = self.story, max(self.told.at, self.story.joined_at)
        shown = story.shown[self.owner]
        index = bisect_left(shown, start, key=lambda each: each.at)
        times = [each.at for each in shown[index : index + _FRAMES_OF_AN_OPENING]]
        times += [math.inf] * (_FRAMES_OF_AN_OPENING - len(times))
        if story.plays_for_its_seats:
            return (times[0] + times[1]) / 2
        if own := story.moves(self.owner, start, times[1]):
            return own[0].at
        moves = [move.at for slot in story.slots for move in story.moves(slot, start, times[-1])[:1]]
        return min(moves, default=(times[0] + times[1]) / 2)


class Timeline(list[Holding]):
    """One owner's holdings in one episode."""

    def at(self, moment: float) -> Holding:
        return self[bisect_left(self, moment, key=lambda holding: holding.ends_at)]

    def note(self, story: Story, told: Shown, value: Any, cell: tuple[int, int] | None = None) -> None:
        assert told.viewer is not None
        text, last = spelled(value), self[-1] if self else None
        if last and last.text == text:
            last.last_told_at = told.at
            return
        if last:
            last.replaced_at = told.at
        self.append(Holding(story, told.viewer, value, text, told, told.at, last, cell))


class Held:
    """A secret, and what each seat held of it in each episode."""

    def __init__(self, secret: Secret, stories: Sequence[Story]) -> None:
        import jsonpath

        self.secret, self.stories, self._query = secret, stories, jsonpath.compile(secret.path)
        self.patterns: set[str] = set()
        """Where its owners are told it."""
        self.is_by_entry = secret.owner == "entry" or (secret.owner is None and self._lists_the_seats())
        self.timelines = {story: list(self._timelines(story)) for story in stories}
        self._own_fields: dict[str, bool] = {}

    def is_own_field(self, pattern: str) -> bool:
        """Whether it lies where each seat is told its own value, and not in a list of all seats."""
        if pattern not in self._own_fields:
            self._own_fields[pattern] = not self.is_by_entry and any(is_within(pattern, x) for x in self.patterns)
        return self._own_fields[pattern]

    def matches(self, story: Story, shown: Shown) -> list[Field]:
        root = shown.read()
        return fields_at(self._query, root, story.roster, _MOST_CELLS) if root else []

    def _lists_the_seats(self) -> bool:
        """`$.seats[*].goal` has an entry for each seat. `$.hand[*]` may be as long, but seats disagree on it."""
        masks, has_entries = set[str](), False
        for story in self.stories:
            told = [
                (slot, field)
                for slot in story.slots
                for shown in story.shown[slot][:_FRAMES_TO_TELL_THE_OWNER]
                for field in self.matches(story, shown)
            ]
            if not all(field.is_entry for _, field in told) or not re.search(r"[*?]|\.\.", self.secret.path):
                return False
            own = {(slot, spelled(field.value)) for slot, field in told if field.seat == slot}
            has_entries |= bool(own)
            firsts = {(slot, field.seat): field for slot, field in reversed(told)}
            for (slot, seat), field in firsts.items():
                true = firsts.get((seat or 0, seat))
                is_count = true and is_count_of(field.value, true.value)
                if true and slot != seat and not (is_count or is_blank(field.value)):
                    masks |= {spelled(field.value)} - {text for owner, text in own if owner == seat}
        return has_entries and len(masks) <= 1

    def _timelines(self, story: Story) -> Iterator[Timeline]:
        for slot in story.slots:
            whole, cells = Timeline(), dict[tuple[int, int], Timeline]()
            for shown in story.shown[slot]:
                found = [each for each in self.matches(story, shown) if not self.is_by_entry or each.seat == slot]
                if not found:
                    continue
                self.patterns.add(found[0].pattern)
                value = found[0].value if len(found) == 1 else [field.value for field in found]
                whole.note(story, shown, value)
                if isinstance(value, list) and len(value) <= _MOST_CELLS and (cells or any(map(is_blank, value))):
                    for index, item in enumerate(value):
                        cell = index, len(value)
                        cells.setdefault(cell, Timeline()).note(story, shown, item, cell)
            yield from filter(None, (whole, *cells.values()))

    @cached_property
    def holdings(self) -> list[Holding]:
        """Those that tell something."""
        return [each for lines in self.timelines.values() for line in lines for each in line if not each.is_blank]

    def firsts(self, story: Story) -> list[Holding]:
        """What each seat was dealt."""
        lines = (line for line in self.timelines[story] if not line[0].cell)
        return [next((each for each in line if not each.is_blank), line[0]) for line in lines]

    @cached_property
    def deals(self) -> list[Story]:
        """The episodes that are independent draws: one seed, or no seed and the same values, is one draw."""
        found: dict[object, Story] = {}
        for story in self.stories:
            seed = story.episode.record.seed
            found.setdefault(tuple(each.text for each in self.firsts(story)) if seed is None else seed, story)
        return list(found.values())

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(holding.text for holding in self.holdings)

    def surprise(self, holding: Holding) -> float:
        """In bits: how unlikely it is that a guess would hit this value."""
        return math.log2(len(self.holdings) / self._counts[holding.text])
