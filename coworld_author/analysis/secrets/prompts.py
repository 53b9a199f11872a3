"""Finds a seat's secret in a prompt that the game made for another seat.

A short value such as "wolf" stands in the rules too. So it counts only in a kind of clause that has it right, deal
after deal. Whatever a seat was itself sent is the business of the checks on frames.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from coworld_author.analysis.secrets.clauses import Clause, ClauseReader, words_of
from coworld_author.analysis.secrets.copies import STRAYS, SURE_BITS, SUSPECT_BITS
from coworld_author.analysis.secrets.declared import distinctive_words, is_secret_at
from coworld_author.analysis.secrets.fields import TOKEN, stems
from coworld_author.analysis.secrets.holdings import Held, Holding
from coworld_author.analysis.secrets.story import Story
from coworld_author.evidence.episode import Frame
from coworld_author.evidence.model_calls import ModelCall, calls_of

_PROMPTS_A_SEAT = 6
_TEXTS_READ = 16
_MOST_WORDS = 2000
_SHOWN = 100


class Prompt(NamedTuple):
    story: Story
    seat: int
    call: ModelCall
    is_first: bool


class Slip(NamedTuple):
    prompt: Prompt
    holding: Holding
    text: str


class PromptLeak(NamedTuple):
    slip: Slip
    is_sure: bool


@dataclass
class _Channel:
    """What one kind of clause said, beside what its owners held."""

    names_its_owner: bool
    right: list[Slip] = field(default_factory=list)
    wrong: set[Holding] = field(default_factory=set)


def prompts_in_play(story: Story) -> list[Prompt]:
    """Those that the game made for a seat, while the secrets of that time are known and still matter."""
    found, seen, until = [], set[int](), min(story.last_move(None), story.horizon)
    for call in calls_of(story.episode):
        if call.caller is None and call.seat is not None and (call.at <= until or call.seat not in seen):
            found.append(Prompt(story, call.seat, call, call.seat not in seen))
            seen.add(call.seat)
    return found


class PromptSearch:
    def __init__(self, held: Held) -> None:
        self.held = held
        self.prompts = {story: prompts_in_play(story) for story in held.stories}
        self._values = set(sorted({word for each in held.holdings for word in words_of(each.value)})[:_MOST_WORDS])
        self._readers = {story: ClauseReader(self._values, story.roster) for story in held.stories}
        self._heard: dict[tuple[Story, int, str], list[Clause]] = {}
        self._channels: dict[tuple[str, str], _Channel] = {}

    def leak(self) -> PromptLeak | None:
        if slip := next(self._distinctive_slips(), None):
            return PromptLeak(slip, is_sure=True)
        for prompt in self._sample() if self._values else ():
            self._read(prompt)
        found = [leak for key, channel in self._channels.items() if (leak := self._judged(key[0], channel))]
        return max(found, key=lambda leak: leak.is_sure, default=None)

    def could_show_a_leak(self) -> bool:
        held = self.held
        dealt = (each for each in held.holdings if each.story in held.deals)
        has_codes = any(distinctive_words(held, story) for story in held.stories)
        return has_codes or sum(map(held.surprise, dealt)) >= SURE_BITS or self._is_derivable()

    def _kept_from(self, prompt: Prompt) -> list[Holding]:
        """What the other seats hold, and have not given away."""
        now = [line.at(prompt.call.at) for line in self.held.timelines[prompt.story] if not line[0].cell]
        others = (each for each in now if each.owner != prompt.seat and not each.is_blank)
        return [each for each in others if is_secret_at(self.held.secret, each, prompt.call.at)]

    def _is_excused(self, prompt: Prompt, holding: Holding) -> bool:
        """Two seats that hold one value may know each other, and a seat or its model may give itself away."""
        story, at = prompt.story, prompt.call.at
        own = (line.at(at) for line in self.held.timelines[story] if line[0].owner == prompt.seat)
        if any(each.text == holding.text for each in own) or holding.was_given_away(at):
            return True
        replies = (call.reply for call in calls_of(story.episode) if call.seat == holding.owner and call.ended_at < at)
        return holding.is_word and any(holding.text in reply.casefold() for reply in replies)

    def _distinctive_slips(self) -> Iterator[Slip]:
        for story, prompts in self.prompts.items():
            wanted = distinctive_words(self.held, story)
            for prompt in prompts if wanted else ():
                text = prompt.call.prompt
                for word in sorted(wanted.keys() & set(TOKEN.findall(text))):
                    kept = [each for each in self._kept_from(prompt) if each in wanted[word]]
                    if kept and not self._is_known(prompt, word):
                        start = text.find(word)
                        yield Slip(prompt, kept[0], text[max(0, start - _SHOWN) : start + len(word) + _SHOWN])

    def _is_known(self, prompt: Prompt, word: str) -> bool:
        """The seat was sent it, or somebody said it, or it is in the prompts of most deals, as a list of cards is."""
        story, at, needle = prompt.story, prompt.call.at, word.encode(errors="replace")
        sent = [*(each for each in story.shown[prompt.seat] if each.at <= at), *story.around(prompt.seat, at)]
        if any(needle in each.frame.data for each in sent) or story.was_said(word, at):
            return True
        if any(word in call.reply for call in calls_of(story.episode) if call.ended_at < at):
            return True
        unheld = [each for each in self.held.deals if word not in distinctive_words(self.held, each)]
        return any(word in other.call.prompt for each in unheld for other in self.prompts[each][:_PROMPTS_A_SEAT])

    def _sample(self) -> Iterator[Prompt]:
        """Each seat's first prompt in each deal, and some from all over."""
        for story in self.held.deals:
            by_seat = defaultdict(list)
            for prompt in self.prompts[story]:
                by_seat[prompt.seat].append(prompt)
            for prompts in by_seat.values():
                yield from prompts[:: math.ceil(len(prompts) / _PROMPTS_A_SEAT)]

    def _read(self, prompt: Prompt) -> None:
        kept = self._kept_from(prompt)
        clauses = dict.fromkeys(self._readers[prompt.story].clauses(prompt.call.prompt, prompt.seat) if kept else ())
        for holding in kept:
            words, is_excused = words_of(holding.value), self._is_excused(prompt, holding)
            for clause in (each for each in clauses if each.about in (None, holding.owner)):
                for place, said in _readings(clause, len(words)):
                    is_right = sorted(said) == sorted(words)
                    if is_right and (is_excused or self._was_heard(prompt, clause, words)):
                        continue
                    for link in _links(clause, place, holding, prompt.seat):
                        channel = self._channels.setdefault((clause.kind, link), _Channel(clause.about is not None))
                        if is_right:
                            channel.right.append(Slip(prompt, holding, clause.text))
                        else:
                            channel.wrong.add(holding)

    def _was_heard(self, prompt: Prompt, clause: Clause, words: list[str]) -> bool:
        """Whether the seat's own frames say the same, as a seer's do; or a seat or its model has said it aloud."""
        story, seat, at = prompt.story, prompt.seat, prompt.call.at
        frames = [each.frame for each in story.shown[seat] if each.at <= at]
        frames += [each.frame for each in story.around(seat, at)]
        moves = [move for slot in story.slots for move in story.moves(slot, 0, at)]
        replies = [call.reply for call in calls_of(story.episode) if call.ended_at < at]
        for texts in (map(_text_of, frames), map(_text_of, moves), replies):
            having = list(dict.fromkeys(text for text in texts if words[0] in text.casefold()))
            for text in {*having[:_TEXTS_READ], *having[-_TEXTS_READ:]}:
                if (key := (story, seat, text)) not in self._heard:
                    self._heard[key] = self._readers[story].clauses(text, seat)
                alike = (each for each in self._heard[key] if each.about == clause.about)
                if any(set(words) <= set(each.values) for each in alike):
                    return True
        return False

    def _judged(self, kind: str, channel: _Channel) -> PromptLeak | None:
        viewers = defaultdict(set)
        for slip in channel.right:
            viewers[slip.holding].add(slip.prompt.seat)
        if not viewers or len(channel.wrong) > STRAYS * len(viewers):
            return None
        # A rule may let one seat look at another in the course of play.
        if not any(len(viewers[slip.holding]) > 1 or slip.prompt.is_first for slip in channel.right):
            return None
        # What reads the same in every deal is part of the rules.
        if len({(slip.holding.owner, slip.text) for slip in channel.right}) == 1 or self._is_derivable():
            return None
        bits, tried = sum(map(self.held.surprise, viewers)), sum(bool(each.right) for each in self._channels.values())
        is_suspect = channel.names_its_owner and not channel.wrong and bits >= SUSPECT_BITS
        has_its_key = kind.startswith("$") and any(stems(kind) == stems(each) for each in self.held.patterns)
        is_sure = bits >= SURE_BITS + math.log2(tried) or (is_suspect and has_its_key)
        return PromptLeak(channel.right[0], is_sure) if is_sure or is_suspect else None

    def _is_derivable(self) -> bool:
        """Where two seats always share out the same two roles, each knows the other's."""
        held = self.held
        deals = {frozenset(each.text for each in held.firsts(story)) for story in held.deals}
        return held.stories[0].roster.size == 2 and len(deals) == 1 and len(held.deals) > 1


def _text_of(frame: Frame) -> str:
    return frame.data.decode(errors="replace")


def _readings(clause: Clause, length: int) -> Iterator[tuple[int, tuple[str, ...]]]:
    """A clause with more values than a secret has may list one secret after another."""
    return enumerate(clause.values[start : start + length] for start in range(0, len(clause.values), length))


def _links(clause: Clause, place: int, holding: Holding, viewer: int) -> list[str]:
    """The ways in which the values at this place of a clause could be tied to that owner."""
    if clause.about is not None:
        return [f"{place}: named"]
    seats_on = (holding.owner - viewer) % holding.story.roster.size
    links = [f"{place}: slot {holding.owner}", f"{place}: {seats_on} seats on"]
    return [*links, "in slot order"] if place == holding.owner else links
