"""Finds a secret in the game's log, printed before its end."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from coworld_author.analysis.differences import leaves
from coworld_author.analysis.noise import mask_clocks
from coworld_author.analysis.secrets.declared import distinctive_words, is_secret_at
from coworld_author.analysis.secrets.fields import TOKEN, is_blank, spelled, stems
from coworld_author.analysis.secrets.holdings import Held, Holding
from coworld_author.analysis.secrets.story import Story

_MOST_LINES = 2_000
_SHARE_OF_DEALS = 0.75
_DEALS_FOR_A_NUMBER = 3


class Logged(NamedTuple):
    story: Story
    line: str


def in_the_log(held: Held) -> Logged | None:
    return next(_distinctive(held), None) or _in_every_deal(held)


def _lines_in_play(story: Story) -> list[tuple[float, str]]:
    frames = story.in_play(None) or [each for slot in story.slots for each in story.in_play(slot)]
    until = min(story.last_move(None), story.horizon) if frames else 0
    return [(at, line) for at, line in story.log if at < until]


def _distinctive(held: Held) -> Iterator[Logged]:
    for story in held.stories:
        wanted = distinctive_words(held, story)
        others = [each for each in held.deals if each.episode.record.seed != story.episode.record.seed]
        for at, line in _lines_in_play(story) if wanted else ():
            for word in wanted.keys() & set(TOKEN.findall(line)):
                is_fixed = others and all(any(word in text for _, text in each.log) for each in others)
                if is_secret_at(held.secret, wanted[word][-1], at) and not is_fixed and not story.was_said(word, at):
                    yield Logged(story, line)


def _in_every_deal(held: Held) -> Logged | None:
    """A short value stands in many lines by chance. One kind of line must have it right in deal after deal."""
    vocabulary = {word for holding in held.holdings for word in _words(holding)}
    printed, right = defaultdict[str, set[Story]](set), defaultdict[str, dict[Story, str]](dict)
    for story in held.deals:
        dealt = [each for each in held.firsts(story) if not each.is_blank]
        for at, line in _lines_in_play(story)[:_MOST_LINES]:
            line = mask_clocks(line.encode(errors="replace")).decode(errors="replace")
            words = TOKEN.findall(line.casefold())
            kind = " ".join(word for word in words if word not in vocabulary and not re.search(r"\d", word))
            printed[kind].add(story)
            kept = [each for each in dealt if is_secret_at(held.secret, each, at)]
            told = kept if _lists_all(words, dealt, kept) else [x for x in kept if _tells(held, x, line, words, at)]
            if not all(each.was_given_away(at) for each in told):
                right[kind].setdefault(story, line)
    fewest = min(len(held.deals), 2) if any(word.isalpha() for word in vocabulary) else _DEALS_FOR_A_NUMBER
    for kind, lines in right.items():
        varies = len(set(lines.values())) > 1 or len(held.deals) == 1
        if varies and len(lines) >= max(fewest, _SHARE_OF_DEALS * len(printed[kind])):
            return Logged(*next(iter(lines.items())))
    return None


def _words(holding: Holding) -> list[str]:
    values = (spelled(leaf) for _, leaf in leaves(holding.value) if not is_blank(leaf))
    return [word for value in values for word in TOKEN.findall(value)]


def _lists_all(words: list[str], dealt: list[Holding], kept: list[Holding]) -> bool:
    """Whether the line has every seat's value, in the order of the slots."""
    rest = iter(words)
    return len(kept) == len(dealt) > 1 and all(word in rest for each in dealt for word in _words(each))


def _tells(held: Held, holding: Holding, line: str, words: list[str], at: float) -> bool:
    """Whether the line has the value and says whose it is."""
    own, story = _words(holding), holding.story
    if not own or not set(own) <= set(words):
        return False
    if any(word.isalpha() and story.was_said(word, at) for word in own):
        return False
    follows = (own[-1], str(holding.owner)) in pairwise(words)
    is_named = any(stem in line.casefold() for pattern in held.patterns for stem in stems(pattern))
    is_word = any(not word.isdigit() for word in own)
    return (is_word or is_named) and (story.roster.is_mentioned(holding.owner, line) or (is_word and follows))
