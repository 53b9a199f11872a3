"""Where a declared secret is shown before its end."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from coworld_author.analysis.differences import leaves
from coworld_author.analysis.secrets.copies import SURE_BITS, Copies, Sight, copies_of, moments_of
from coworld_author.analysis.secrets.discovery import is_public
from coworld_author.analysis.secrets.fields import TOKEN, Field, children, fields_at, is_blank, stems
from coworld_author.analysis.secrets.holdings import Held, Holding
from coworld_author.analysis.secrets.story import Shown, Story
from coworld_author.profile import Secret

_DISTINCTIVE = 6
_SEATS_FOR_A_LOOK = 3
_MOST_SIGHTS = 200


@dataclass(frozen=True)
class Leak:
    how: Literal["shown", "sent-to-all", "sent-to-several", "sent-at-all"]
    sights: list[Sight]

    @property
    def first(self) -> Sight:
        """In the main episode, if it shows there."""
        return self.sights[0]


def is_secret_at(secret: Secret, holding: Holding, at: float, shown: Shown | None = None) -> bool:
    story = holding.story
    if secret.until == "replaced":
        return at <= holding.ends_at
    if secret.until == "played":
        return at <= holding.last_move_at
    if secret.until == "dead":
        return _is_alive(secret, story, holding.owner, at, shown)
    return True


def _is_alive(secret: Secret, story: Story, slot: int, at: float, shown: Shown | None) -> bool:
    path = secret.alive or secret.dead
    if path is None:
        return at <= story.last_move(slot)
    # A frame without the flag may be the very news of a death, so the frames that follow it count too.
    near = [each for viewer in (None, slot) for each in story.around(viewer, at)]
    for frames in ([shown] if shown else [], near):
        known = [slots for each in frames if (slots := _flagged(path, story, each)) is not None]
        if known:
            return all((slot in slots) == bool(secret.alive) for slots in known)
    return at <= story.last_move(slot)


@lru_cache(maxsize=256)
def _flagged(path: str, story: Story, shown: Shown) -> frozenset[int] | None:
    """The seats that a path picks out, by a flag for each or by a list of slots. None if the frame lacks it."""
    import jsonpath

    root, roster = shown.read(), story.roster
    fields = fields_at(jsonpath.compile(path), root, roster) if root else []
    if not fields:
        return None
    if len(fields) == 1 and not fields[0].is_entry:
        value = fields[0].value
        slots = [roster.slot_of(item) for item in value] if isinstance(value, list) else [None]
        if None not in slots and len(set(slots)) == len(slots):
            return frozenset(slot for slot in slots if slot is not None)
        fields = list(children(fields[0], roster))
    return frozenset(field.seat for field in fields if field.seat is not None and field.value)


def finds_flag(secret: Secret, story: Story) -> bool:
    path = secret.alive or secret.dead
    frames = (each for viewer in story.viewers for each in story.sample(story.shown[viewer]))
    return path is None or any(_flagged(path, story, each) is not None for each in frames)


class Verdict:
    """The evidence on one secret, gathered once, so that it can be judged under any end."""

    def __init__(self, held: Held) -> None:
        self.held = held
        self._copies = [] if held.secret.owner == "nobody" else copies_of(held, list(moments_of(held)))
        self._strays = list(self._distinctive_sights())
        self.undecided = False
        """Every seat was sent the same, too seldom to tell a leak from a fair deal."""

    def leaks(self, secret: Secret | None = None) -> list[Leak]:
        secret = secret or self.held.secret
        if secret.owner == "nobody":
            sent = list(self._sent_at_all())
            return [Leak("sent-at-all", sent)] if sent else []
        found = [leak for copies in self._copies if (leak := self._leak(secret, copies))]
        if strays := self._before_the_end(secret, self._strays):
            found.append(Leak("shown", strays))
        return sorted(found, key=lambda leak: (leak.how == "shown", leak.first.shown.viewer is not None))

    def _sent_at_all(self) -> Iterator[Sight]:
        for story in self.held.stories:
            for shown in (each for viewer in story.viewers for each in story.in_play(viewer)):
                for field in self.held.matches(story, shown):
                    if not is_blank(field.value):
                        yield Sight(shown, field, Holding(story, -1, field.value, "", shown, shown.at, None))
                        return

    def _leak(self, secret: Secret, copies: Copies) -> Leak | None:
        if copies.channel.link == "same-field":
            return self._shared(secret, copies)
        current = copies.current()
        is_named = copies.channel.link in ("entry", "cell") and copies.has_the_secrets_name
        is_at_the_path = copies.pattern in self.held.patterns
        are_words = copies.channel.link == "entry" and all(each.holding.is_word for each in current)
        is_direct = not copies.stale and not copies.misses and (are_words or is_at_the_path)
        sights = current if is_named or is_direct or copies.is_beyond_chance(current) else []
        if secret.until in ("game-over", "dead") and copies.is_beyond_chance(earlier := copies.earlier()):
            sights = [*sights, *earlier]
        sights = self._before_the_end(secret, sights)
        return Leak("shown", sights) if sights and not _were_asked_for(sights) else None

    def _before_the_end(self, secret: Secret, sights: list[Sight]) -> list[Sight]:
        distinct = {(each.holding, each.shown.viewer): each for each in reversed(sights)}
        firsts = [each for each in sights if distinct[each.holding, each.shown.viewer] is each][:_MOST_SIGHTS]
        return [
            each
            for each in firsts
            if is_secret_at(secret, each.holding, each.shown.at, each.shown) and not self._is_excused(each)
        ]

    def _is_excused(self, sight: Sight) -> bool:
        """A seat may give itself away, and two that hold one value, such as two wolves, may know each other."""
        shown, field, holding = sight
        story = holding.story
        own = (line.at(shown.at) for line in self.held.timelines[story] if line[0].owner == shown.viewer)
        if any((each.text, each.cell) == (holding.text, holding.cell) for each in own):
            return True
        if field.pattern in self.held.patterns:
            return False
        # What a seat says of itself may fill `claims`, but only the game vouches for `roles`.
        may_be_a_claim = stems(field.pattern) not in map(stems, self.held.patterns)
        return is_public(field.pattern, story.profile) or holding.was_given_away(shown.at, in_speech=may_be_a_claim)

    def _shared(self, secret: Secret, copies: Copies) -> Leak | None:
        """Several seats hold one value at the secret's own path. They may have been dealt it, but not all, always."""
        if secret.owner == "one-seat":
            sights = [each for each in copies.matches if is_secret_at(secret, each.holding, each.shown.at, each.shown)]
            return Leak("sent-to-several", sights) if sights else None
        sights = copies.current()
        if not sights:
            return None
        held, values = self.held, {each.holding.text for each in sights}
        dealt = {each.text for story in held.stories for each in held.firsts(story)}
        # Seats that start alike and play alike hold the same, however well it is kept.
        may_mirror = len(dealt) == 1 and all(len(set(each.episode.scores or ())) <= 1 for each in held.stories)
        has_changed = any(each.holding.previous for each in sights) or len(values) > 1
        is_rich = has_changed and any(isinstance(each.holding.value, list | dict) for each in sights)
        draws = {(each.holding.story, each.holding.text) for each in sights if each.holding.story in held.deals}
        bits = len(draws) * (held.stories[0].roster.size - 1) * math.log2(len(values))
        if may_mirror or not (bits >= SURE_BITS or (is_rich and held.stories[0].roster.size > 2)):
            self.undecided = True
            return None
        return Leak("sent-to-all", sights)

    def _distinctive_sights(self) -> Iterator[Sight]:
        """A value that could not be there by chance is looked for anywhere in every frame, inside texts too."""
        for story in self.held.stories if self.held.secret.owner != "nobody" else ():
            wanted = distinctive_words(self.held, story)
            for viewer in story.viewers if wanted else ():
                for shown in story.in_play(viewer):
                    words = wanted.keys() & set(TOKEN.findall(shown.frame.data.decode(errors="replace")))
                    for word in sorted(words):
                        yield from self._stray(story, shown, word, wanted[word])

    def _stray(self, story: Story, shown: Shown, word: str, holdings: list[Holding]) -> Iterator[Sight]:
        last = holdings[-1]
        is_over = self.held.secret.until in ("replaced", "played") and last.replaced_at < math.inf
        if any(each.owner == shown.viewer for each in holdings) or (is_over and shown.at > last.last_told_at):
            return
        if not story.was_said(word, shown.at) and not self._is_in_every_deal(story, shown, word):
            texts = (field for field in shown.fields if isinstance(field.value, str | int) and word in str(field.value))
            yield Sight(shown, next(texts, Field((), "$", "$", word)), last)

    def _is_in_every_deal(self, story: Story, shown: Shown, word: str) -> bool:
        """A list of all the cards that there are gives none away."""
        needle = word.encode(errors="replace")
        others = [each for each in self.held.deals if each is not story and shown.viewer in each.shown]
        has_it = [any(needle in frame.frame.data for frame in each.shown[shown.viewer]) for each in others]
        return sum(has_it) > len(has_it) / 2


def distinctive_words(held: Held, story: Story) -> dict[str, list[Holding]]:
    """Long words with a digit, such as codes, and long numbers; each with those who held it."""
    found = defaultdict(list)
    for holding in held.holdings:
        if holding.story is story and not holding.cell:
            for word in {str(leaf) for _, leaf in leaves(holding.value) if type(leaf) in (str, int)}:
                is_round = word.isdigit() and word.endswith("00")
                if len(word) >= _DISTINCTIVE and re.search(r"\d", word) and TOKEN.fullmatch(word) and not is_round:
                    found[word].append(holding)
    # A secret may name something that is public, such as its target.
    public = {name for name in story.roster.names if name}
    return {word: holdings for word, holdings in found.items() if word not in public}


def _were_asked_for(sights: list[Sight]) -> bool:
    """Whether each went to one seat alone, straight after a move of its own that named the owner, as a seer's does."""
    viewers = defaultdict(set)
    for shown, _, holding in sights:
        viewers[holding].add(shown.viewer)
        story = holding.story
        if shown.viewer is None or story.roster.size < _SEATS_FOR_A_LOOK or len(viewers[holding]) > 1:
            return False
        moves = story.moves(shown.viewer, 0, shown.at)[-1:]
        named = (field.value for move in moves for field in Shown(move, shown.viewer, story.roster).fields)
        if not any(story.roster.slot_of(value) == holding.owner for value in named):
            return False
    return True


def end_that_fits(verdict: Verdict, secret: Secret) -> Secret | None:
    """The secret with an earlier end that would explain every leak, if there is one."""
    leaks = verdict.leaks(secret)
    if any(leak.how != "shown" for leak in leaks):
        return None
    dead = replace(secret, until="dead", alive=None, dead=None)
    ends = [replace(dead, alive=path) if is_alive else replace(dead, dead=path) for path, is_alive in _flags(leaks)]
    earlier = [*ends, replace(dead, until="replaced"), dead, replace(dead, until="played")]
    return next((each for each in earlier if not verdict.leaks(each)), None)


def _flags(leaks: list[Leak]) -> Iterator[tuple[str, bool]]:
    """The owner's flags that have turned over, by the first leak, since the start: each path, and its first value."""
    if leaks:
        shown, _, holding = leaks[0].first
        frames = holding.story.shown[shown.viewer]
        for field in shown.fields:
            if isinstance(field.value, bool) and field.is_entry and field.seat == holding.owner:
                start = next(each.by_place[field.place] for each in frames if field.place in each.by_place)
                if all(each.value is not field.value for each in start):
                    yield field.pattern, not field.value


def settings_lines(secret: Secret) -> str:
    written = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in vars(secret).items() if value]
    return "\n".join(["[[game.secret]]", *written])
