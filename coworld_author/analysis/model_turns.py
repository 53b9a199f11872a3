"""Finds the calls that a game makes for one seat after another, and whether any needs an earlier one's reply."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise

from coworld_author.analysis.model_timeline import Timeline, any_between
from coworld_author.evidence.episode import GLOBAL_FRAMES, seat_frames
from coworld_author.evidence.model_calls import ModelCall

_WORD = re.compile(r"\w+|[^\w\s]")
_NUMBER = re.compile(r"\d+")
_ROUNDS_TO_BE_SURE = 3
_ROUNDS_COMPARED = 8
_PAIRS_COMPARED = 3
_MOST_WORDS = 1500
_QUOTED = 24

Round = Sequence[ModelCall]


@dataclass(frozen=True)
class _Change:
    removed: tuple[str, ...]
    added: tuple[str, ...]


def rounds_in_turn(timeline: Timeline) -> list[Round]:
    """Runs of the game's calls, one for each seat, each begun after the last had ended with nothing shown between."""
    if not timeline.is_waited_for(None):
        return []
    runs: list[list[ModelCall]] = []
    for call in (call for call in timeline.calls if call.caller is None and call.broke is None):
        if runs and not any_between(timeline.shown, runs[-1][-1].ended_at, call.at):
            runs[-1].append(call)
        else:
            runs.append([call])
    seats = len(timeline.episode.record.seats)

    def is_a_round(run: Round) -> bool:
        named = {call.seat for call in run}
        one_each = len(run) == seats if named == {None} else len(named - {None}) == len(run)
        return len(run) > 1 and one_each and all(one.ended_at <= other.at for one, other in pairwise(run))

    # Where a run opens or closes with a call for nobody, such as a narrator's, the rest is the round.
    trimmed = ([call for call in run if call.seat is not None] or run for run in runs)
    return [run for run in trimmed if is_a_round(run)]


def are_independent(timeline: Timeline, rounds: Sequence[Round]) -> bool:
    """Whether a later seat's prompt holds nothing that was not known when its round began.

    It may differ from the prompt before it in the same way in every round, as a name does, or in numbers that the game
    had already shown. A reply, or the move that was made of it, would show as another difference.
    """
    alike = [each for each in rounds if [call.seat for call in each] == [call.seat for call in rounds[0]]]
    alike = alike[:_ROUNDS_COMPARED]
    if len(alike) < _ROUNDS_TO_BE_SURE or any(call.prompt_is_cut for each in alike for call in each):
        return False
    known = list(_numbers_shown(timeline, [each[0].at for each in alike]))
    pairs = range(min(_PAIRS_COMPARED, len(alike[0]) - 1))
    return all(_follows_no_reply([(each[place], each[place + 1]) for each in alike], known) for place in pairs)


def _follows_no_reply(pairs: Sequence[tuple[ModelCall, ModelCall]], known: Sequence[set[str]]) -> bool:
    changes = []
    for earlier, later in pairs:
        quote = earlier.reply.strip()[:_QUOTED]
        found = _changes(earlier.prompt, later.prompt)
        if found is None or (quote and later.prompt.count(quote) > earlier.prompt.count(quote)):
            return False
        changes.append(found)
    constant = set.intersection(*changes)
    for change in constant:
        # A history to which the same move is added each time differs in the same way too, and grows.
        extra = " ".join(change.added) if len(change.added) > len(change.removed) else None
        if extra and len({" ".join(_WORD.findall(later.prompt)).count(extra) for _, later in pairs}) > 1:
            return False
    return all(
        len(change.added) == len(change.removed) and set(change.added) - set(change.removed) <= numbers
        for found, numbers in zip(changes, known, strict=True)
        for change in found - constant
    )


def _changes(earlier: str, later: str) -> set[_Change] | None:
    """None if they differ over too long a stretch to compare."""
    old, new = _WORD.findall(earlier), _WORD.findall(later)
    if len(old) == len(new):
        return {_Change((one,), (other,)) for one, other in zip(old, new, strict=True) if one != other}
    for _ in range(2):  # Drop what they share at the start, turn them round, and do the same at the end.
        same = next((n for n, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), None)
        same = min(len(old), len(new)) if same is None else same
        old, new = old[same:][::-1], new[same:][::-1]
    if max(len(old), len(new)) > _MOST_WORDS:
        return None
    edits = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return {_Change(tuple(old[a:b]), tuple(new[c:d])) for kind, a, b, c, d in edits if kind != "equal"}


def _numbers_shown(timeline: Timeline, moments: Sequence[float]) -> Iterator[set[str]]:
    """For each moment, the numbers in the last frame that each socket had been sent."""
    episode, last = timeline.episode, [dict[str, bytes]() for _ in moments]
    for stream in (GLOBAL_FRAMES, *map(seat_frames, range(len(episode.record.seats)))):
        for frame in episode.frames(stream):
            if frame.at > moments[-1]:
                break
            for frames, moment in zip(last, moments, strict=True):
                if frame.sender == "game" and frame.kind == "text" and frame.at <= moment:
                    frames[stream] = frame.data
    for frames in last:
        yield set(_NUMBER.findall(b" ".join(frames.values()).decode(errors="replace")))
