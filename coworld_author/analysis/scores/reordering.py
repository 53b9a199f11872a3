"""The same seed and the same actions, with the seats joining in another order, or under other names."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice, takewhile
from typing import Any

from coworld_author.analysis.differences import leaves, parse, path_text
from coworld_author.analysis.noise import Mask
from coworld_author.analysis.scores.board import Reading, Scoreboard, Trial, arrivals, is_tied, scores_of
from coworld_author.analysis.script import Heard
from coworld_author.analysis.topics import MOST_GREETINGS
from coworld_author.evidence.episode import Episode, is_score, seat_frames
from coworld_author.profile import GameProfile

REORDERED = Trial("join-order", "The same actions, with seat 0 joining last", rotated=True, actions="recorded")
_BY_ARRIVAL = Trial(
    "join-order-moved", "Seat 0 joins last, and the actions move with the order", rotated=True, actions="by-arrival"
)
RENAMED = Trial("join-order-names", "The same actions, with hosted names", config="hosted-names", actions="recorded")
_CONFIRMATIONS_OF_A_WIN = 5
_FRAMES_READ = 2_000
_ABOUT_JOINING = re.compile(r"(?i)join|arriv|order|connect|seq")


class _View:
    """What one seat was shown."""

    def __init__(self, episode: Episode, slot: int, profile: GameProfile) -> None:
        mask, seated = Mask(episode.record), episode.record.all_joined_at
        frames = islice((each for each in episode.frames(seat_frames(slot)) if each.sender == "game"), _FRAMES_READ)
        self.welcome, self.play = "", list[str]()
        for frame in frames:
            heard = Heard(frame.data, mask, profile)
            if not self.welcome:
                self.welcome = heard.mark
            elif frame.at > seated and not heard.is_small_talk and self.play[-1:] != [heard.mark]:
                self.play.append(heard.mark)

    def repeats(self, other: "_View") -> bool:
        """Whether play was the same up to the last frame, which may give the scores. Lobbies differ in length."""
        pairs = list(zip(self.play[-2::-1], other.play[-2::-1], strict=False))
        return bool(pairs) and all(mine == theirs for mine, theirs in pairs)


@lru_cache(maxsize=16)
def _views(episode: Episode, profile: GameProfile) -> list[_View]:
    return [_View(episode, seat.slot, profile) for seat in episode.record.seats]


def _repeats(board: Scoreboard, episode: Episode, parts: Sequence[int]) -> bool:
    """Whether each seat was shown what seat `parts[slot]` of the ordinary episode was."""
    assert board.ordinary
    before = _views(board.ordinary, board.profile)
    return all(view.repeats(before[part]) for view, part in zip(_views(episode, board.profile), parts, strict=True))


def _places(episode: Episode) -> list[int]:
    """Each slot's place in the order of joining."""
    order = arrivals(episode)
    return [order.index(slot) for slot in range(len(order))]


def _arranged(values: Sequence[Any], order: Sequence[int]) -> list[Any]:
    return [values[index] for index in order]


def read_reordering(board: Scoreboard) -> Reading | None:
    """None where this cannot decide, as when the order of joining changes play itself."""
    ordinary, slots = board.ordinary, list(range(board.size))
    if ordinary is None or is_tied(ordinary) or not board.can_script or _has_a_head_start(ordinary):
        return None
    if REORDERED.name not in board.tried:
        return _waiting(REORDERED)
    if (episode := board.named(REORDERED.name)) is None:
        return _with_moved_actions(board)  # A seat that is given another part may never get through its script.
    if arrivals(episode) == slots or arrivals(ordinary) != slots:
        return None
    usual, scores = scores_of(ordinary), scores_of(episode)
    same_play, parts_moved = _repeats(board, episode, slots), _repeats(board, episode, _places(episode))
    if scores == usual and (same_play or not (parts_moved or board.is_win_or_lose)):
        seen = Reading("seen", "With the same actions and another order of joining, each seat had the same score.")
        return (_other_arrays(ordinary, episode) if same_play else None) or seen
    if same_play and scores == _arranged(usual, arrivals(episode)):
        return _in_order_of_joining(board, episode)
    return _with_moved_actions(board)


def _has_a_head_start(episode: Episode) -> bool:
    """Whether a seat played before the last had joined. Then the first to join may rightly score more."""
    seated = episode.record.all_joined_at
    early = takewhile(lambda frame: frame.at < seated, episode.frames(seat_frames(0)))
    return sum(frame.sender == "seat" for frame in early) > MOST_GREETINGS


def _waiting(*trials: Trial) -> Reading:
    return Reading("unchecked", "The recorded actions were not played again as often as this needs.", wanted=trials)


def _in_order_of_joining(board: Scoreboard, episode: Episode) -> Reading | None:
    assert board.ordinary
    views = zip(_views(board.ordinary, board.profile), _views(episode, board.profile), strict=True)
    told = [(one.welcome == other.welcome, one.play[-1] == other.play[-1]) for one, other in views]
    # Parts that are dealt in the order of joining, and named only in a welcome, move the scores in this way too.
    could_be_parts = scores_of(episode) == _arranged(scores_of(board.ordinary), _places(episode))
    if could_be_parts and not all(same_welcome for same_welcome, _ in told):
        return _with_moved_actions(board)
    message = (
        "The scores are in the order of joining, not of slots: with the same seed and actions, each seat was shown "
        "the same play, and the scores changed places."
    )
    is_certain = not could_be_parts or all(same_ending for _, same_ending in told)
    return _confirmed(board, REORDERED, Reading("fail" if is_certain else "warn", message, [episode, board.ordinary]))


def _with_moved_actions(board: Scoreboard) -> Reading | None:
    """A game may deal its parts in the order of joining. Then each score has to move with its part."""
    assert board.ordinary
    if _BY_ARRIVAL.name not in board.tried:
        return _waiting(_BY_ARRIVAL)
    if (episode := board.named(_BY_ARRIVAL.name)) is None:
        return None
    usual, parts = scores_of(board.ordinary), _places(episode)
    parts_moved = _repeats(board, episode, parts) and not _repeats(board, episode, range(board.size))
    if scores_of(episode) == _arranged(usual, parts) != usual and (parts_moved or not board.is_win_or_lose):
        return Reading("seen", "The game deals its parts in the order of joining, and each score went with its seat.")
    if not (parts_moved and scores_of(episode) == usual != _arranged(usual, parts)):
        return None
    message = (
        "The scores are in the order of joining, not of slots: when seats joined in another order they played each "
        "other's parts, and the scores stayed where they were."
    )
    # Seats that all send the same could be scored on something of their slot that they are never shown.
    is_certain = len(set(board.actions(board.ordinary))) > 1
    return _confirmed(board, _BY_ARRIVAL, Reading("fail" if is_certain else "warn", message, [episode, board.ordinary]))


def _confirmed(board: Scoreboard, trial: Trial, finding: Reading) -> Reading | None:
    """Scores can change places by a race or a toss that no frame shows, so both episodes have to repeat."""
    times = _CONFIRMATIONS_OF_A_WIN if board.is_win_or_lose else 1
    control = replace(REORDERED, name="join-order-control", purpose="The same actions and order again", rotated=False)
    expected = {
        replace(each, name=f"{each.name}-{number}"): scores_of(episode)
        for each, episode in zip((trial, control), finding.episodes, strict=True)
        for number in range(1, times + 1)
    }
    if untried := [each for each in expected if each.name not in board.tried]:
        return _waiting(*untried)
    repeats = ((board.named(each.name), scores) for each, scores in expected.items())
    return finding if all(episode and scores_of(episode) == scores for episode, scores in repeats) else None


def _other_arrays(ordinary: Episode, episode: Episode) -> Reading | None:
    assert ordinary.results and episode.results
    order, now = arrivals(episode), dict(_per_seat(episode.results.value, len(episode.record.seats)))
    for place, values in _per_seat(ordinary.results.value, len(order)):
        if now.get(place) == _arranged(values, order) != values and not _ABOUT_JOINING.search(place):
            message = f"`{place}` in the results is in the order of joining, while `scores` is in the order of slots."
            return Reading("warn", message, [episode, ordinary])
    return None


def _per_seat(value: Any, size: int, path: tuple[str, ...] = ()) -> Iterator[tuple[str, list[Any]]]:
    """Lists with an entry for each seat, but for those whose entries say whose they are."""
    if isinstance(value, dict) and len(path) < 2:
        for key, child in value.items():
            yield from _per_seat(child, size, (*path, key))
    if not isinstance(value, list) or len(value) != size or value == list(range(size)):
        return
    if not any(isinstance(entry, dict) for entry in value):
        yield path_text(path), value


def read_renaming(board: Scoreboard) -> Reading | None:
    """Hosted names are long, and two may differ only at their end. None unless scores follow them, or may."""
    ordinary = board.ordinary
    if ordinary is None or is_tied(ordinary) or not board.can_script:
        return None
    if (episode := board.named(RENAMED.name)) is None:
        return None if RENAMED.name in board.tried else Reading("skip", "", wanted=[RENAMED])
    usual, actions = scores_of(ordinary), board.actions(ordinary)
    scores = scores_of(episode)
    if scores == usual or board.actions(episode) != actions:
        return None
    is_merged = scores[0] == scores[1] and usual[0] != usual[1] and scores[0] in (*usual[:2], sum(usual[:2]))
    if is_merged and not board.is_win_or_lose:
        what = "seats 0 and 1, whose names differ only at the end, were given one score"
    elif sorted(scores) == sorted(usual) and _numbers(episode, board.profile) == _numbers(ordinary, board.profile):
        what = "the scores changed places"
    else:
        return None
    message = f"The scores follow the seats' names: with the same seed and actions under hosted names, {what}."
    return _confirmed(board, RENAMED, Reading("warn", message, [episode, ordinary]))


def _numbers(episode: Episode, profile: GameProfile) -> list[list[Any]]:
    """The numbers in seat 0's frames but the last, which no name changes."""
    frames = islice((each for each in episode.frames(seat_frames(0)) if each.sender == "game"), _FRAMES_READ)
    mask, shown = Mask(episode.record), []
    for heard in (Heard(frame.data, mask, profile) for frame in frames):
        if not heard.is_small_talk:
            numbers = [(path, value) for path, value in leaves(parse(mask(heard.data))) if is_score(value)]
            shown.append([value for path, value in numbers if str(path[-1]) not in profile.clock_keys])
    return shown[:-1]
