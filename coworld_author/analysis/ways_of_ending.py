"""How an episode ended, in the terms that could make its replay unlike the others'."""

import re
from collections.abc import Sequence, Set
from functools import lru_cache

from coworld_author.analysis.seed_faults import has_made_up_config
from coworld_author.evidence.episode import REPLAY, Episode
from coworld_author.evidence.terms import Ending, Kind, Role
from coworld_author.evidence.unpacking import unpacked_chunks
from coworld_author.evidence.wrong_moves import MARKUP_ID

# An end reason is a word or a few, and holds no time, id or count.
_REASON = re.compile(r"[A-Za-z][A-Za-z_ -]{0,31}")
_MOST_REASONS = 8
_DECLARED, _DRAW = "a declared failure", "a draw"
_MOST_SEARCHED_BYTES = 64 * 2**20
_SEATS = {
    Role.ABSENT: "an absent seat",
    Role.SILENT: "a seat that missed its deadlines",
    Role.MALFORMED: "a seat that missed its deadlines",
    Role.DEAF: "a seat that missed its deadlines",
    Role.DROPPED: "a dropped seat",
    Role.WRONG_MOVES: "a seat's wrong moves",
    Role.EMPTY_FILE: "a broken player file",
    Role.GARBAGE_FILE: "a broken player file",
}


def has_replay(episode: Episode) -> bool:
    return episode.record.ending in (Ending.FINISHED, Ending.DECLARED_FAILURE) and bool(episode.size(REPLAY))


def may_be_opened(episode: Episode) -> bool:
    has_its_own_check = not {Kind.SEAT_PAGE, Kind.OUTAGE, Kind.MODEL_FAULT}.isdisjoint(episode.record.kinds)
    return has_replay(episode) and not has_its_own_check and not has_made_up_config(episode)


@lru_cache(maxsize=256)
def holds_markup(episode: Episode) -> bool:
    """Whether a seat's markup reached the replay, however the game quotes it."""
    if not has_replay(episode) or all(seat.role != Role.WRONG_MOVES for seat in episode.record.seats):
        return False
    return replay_holds(episode, [MARKUP_ID.encode()])


def replay_holds(episode: Episode, marks: Sequence[bytes]) -> bool:
    """Whether any of these is in it, in either case."""
    tail, searched = b"", 0
    for chunk in unpacked_chunks(episode.folder / REPLAY):
        text = (tail + chunk).lower()
        if any(mark in text for mark in marks):
            return True
        tail, searched = text[-max(map(len, marks)) :], searched + len(chunk)
        if searched > _MOST_SEARCHED_BYTES:
            break
    return False


def _markup(episode: Episode) -> set[str]:
    return {"markup"} if holds_markup(episode) else set()


def _hard_scores(episode: Episode) -> set[str]:
    """Scores that a careless ranking gets wrong."""
    scores = episode.scores or [0]
    found = {"negative"} if min(scores) < 0 else set()
    if max(scores, key=str) != max(scores):
        found.add("another winner as text")  # "4" sorts after "15".
    return found


def _winners(episode: Episode) -> set[int]:
    scores = episode.scores
    return {scores.index(max(scores))} if scores else set()


def _outcomes(episode: Episode) -> set[str]:
    found = {_DECLARED} if episode.record.ending == Ending.DECLARED_FAILURE else set()
    if (scores := episode.scores) and scores.count(max(scores)) > 1:
        found.add(_DRAW if len(set(scores)) == 1 else "a shared first place")
    results = episode.results.value if episode.results else None
    names = {seat.name for seat in episode.record.seats if seat.name}
    reasons = []
    for key, value in results.items() if isinstance(results, dict) else ():
        if isinstance(value, str) and _REASON.fullmatch(value) and value not in names:
            reasons.append(f"`{key[:40]}`: {value}")
        elif value is None or isinstance(value, bool):
            reasons.append(f"`{key[:40]}`: {'null' if value is None else str(value).lower()}")
    return found.union(reasons[:_MOST_REASONS])


def traits(episode: Episode) -> set[str]:
    return _outcomes(episode) | {_SEATS[seat.role] for seat in episode.record.seats if seat.role in _SEATS}


def other_endings(episodes: Sequence[Episode], watched: Sequence[Episode], most: int) -> list[Episode]:
    """The few episodes that add most to those watched. The choice does not depend on the order in which they ended."""
    candidates = [each for each in episodes if each not in watched and may_be_opened(each)]
    candidates.sort(key=lambda each: (Kind.SHRINKING in each.record.kinds, each.name))
    # What matters most comes first. Another winner only decides between equals, and is not worth a visit.
    aspects: dict[Episode, list[Set[object]]] = {
        each: [_markup(each), _outcomes(each), traits(each), _hard_scores(each), _winners(each)]
        for each in (*watched, *candidates)
    }
    chosen: list[Episode] = []

    def news(episode: Episode) -> list[int]:
        columns = zip(*(aspects[each] for each in (episode, *watched, *chosen)), strict=True)
        return [len(set(own).difference(*known)) for own, *known in columns]

    while candidates and len(chosen) < most:
        best = max(candidates, key=news)
        if not any(news(best)[:-1]) and (watched or chosen):
            break
        candidates.remove(best)
        chosen.append(best)
    return chosen
