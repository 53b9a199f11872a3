"""How an episode ended, in the terms that could make its replay unlike the others'."""

import re
from collections.abc import Sequence

from coworld_author.evidence.episode import REPLAY, Episode
from coworld_author.evidence.terms import Ending, Kind, Role

# An end reason is a word or a few, and holds no time, id or count.
_REASON = re.compile(r"[A-Za-z][A-Za-z_ -]{0,31}")
_MOST_REASONS = 8
_DECLARED, _DRAW = "a declared failure", "a draw"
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
    candidates = [each for each in episodes if each not in watched and Kind.SEAT_PAGE not in each.record.kinds]
    candidates.sort(key=lambda each: (Kind.SHRINKING in each.record.kinds, each.name))
    known, chosen = {trait for episode in watched for trait in traits(episode)}, list[Episode]()

    def news(episode: Episode) -> tuple[int, int]:
        return len(_outcomes(episode) - known), len(traits(episode) - known)

    while candidates and len(chosen) < most:
        best = max(candidates, key=news)
        if not any(news(best)) and (watched or chosen):
            break
        candidates.remove(best)
        chosen.append(best)
        known |= traits(best)
    return chosen
