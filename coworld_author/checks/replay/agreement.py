"""The replay's last picture against the episode's results."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from coworld_author.analysis.differences import leaves, parse
from coworld_author.analysis.last_picture import Figure, Picture
from coworld_author.checks.replay.playback import blocked_by_smoke, why_unvisited
from coworld_author.checks.replay.visits import not_seen_to_end
from coworld_author.checks.replay.whole import played_through
from coworld_author.evidence.browser import BROKEN_SEAT_KINDS, Playthrough
from coworld_author.evidence.episode import GLOBAL_FRAMES, REPLAY, Episode, is_score
from coworld_author.evidence.terms import Kind, Need
from coworld_author.judge.declaration import Case, Outcome, Seen, Skip, Unchecked, check, warn
from coworld_author.judge.played import Together, episodes_of
from coworld_author.report.record import Exhibit

# "Mismatch!" alone may be a move in a card game.
_SUBJECT = r"(?:replay|hash|checksum|crc|digest|state|tick|frame|score|result|sim\w*)s?"
_FAULT = r"(?:mismatch\w*|diverge\w*|do(?:es)? ?n[o']t match)"
_ALARM = re.compile(
    rf"\bde-?sync\w*|\bout of sync|\b{_SUBJECT}\W+(?:\w+\W+)?{_FAULT}|\b{_FAULT}\W+\w+\W+{_SUBJECT}\b", re.I
)
_DENIED = re.compile(r"\b(?:no|0|zero|without|if|check|checks|checking|detect\w*)\W*(?:\w+\W+)?$", re.I)
_ALL_CLEAR = re.compile(r"\W*(?:(?:check|count|detection|status)s?\W*)?(?:0|none|no|ok|off|on|false|passed)\b", re.I)
_SCORE_WORDS = ("", "score", "points", "pts", "total")
# Smaller whole numbers stand on most pages by chance.
_DISTINCTIVE = 5
_MOST_FRAMES = 5000
_MOST_REPLAY_BYTES = 16 * 2**20


@dataclass
class _Ending:
    episode: Episode
    seen: Playthrough
    scores: list[float]

    @cached_property
    def names(self) -> dict[int, str]:
        return {seat.slot: seat.name for seat in self.episode.record.seats if seat.name}

    @cached_property
    def pictures(self) -> list[Picture]:
        """A score may still be counting up in the last, or have been cleared, so any of them may agree."""
        return [Picture(lines, self.names) for lines in self.seen.last_pictures]

    @cached_property
    def results(self) -> dict[str, Any]:
        assert self.episode.results
        return {key: value for key, value in self.episode.results.value.items() if key != "scores"}

    @cached_property
    def agreeing(self) -> Picture | None:
        return next((each for each in reversed(self.pictures) if all(map(each.shows, self.scores))), None)

    def is_another_result(self, shown: dict[int, Figure]) -> bool:
        """Whether the results hold these numbers too, such as the points before they were scaled."""
        lists: dict[tuple[str | int, ...], dict[int, float]] = {}
        for path, value in leaves(self.results):
            slots = [key for key in path if isinstance(key, int)]
            if is_score(value) and slots:
                lists.setdefault(tuple(key for key in path if isinstance(key, str)), {})[slots[0]] = value
        return any(
            all(slot in each and one.shows(each[slot]) for slot, one in shown.items()) for each in lists.values()
        )


_Places = dict[int, tuple[set[tuple[int | None, str]], _Ending]]


def _is_distinctive(score: float) -> bool:
    return abs(score) >= _DISTINCTIVE or score != int(score)


def _alarm(ending: _Ending) -> str | None:
    for lines in (*reversed(ending.seen.last_pictures), ending.seen.earlier_lines):
        for line, following in zip(lines, [*lines[1:], ""], strict=False):
            if not (found := _ALARM.search(line)) or _DENIED.search(line[: found.start()]):
                continue
            if not _ALL_CLEAR.match(f"{line[found.end() :]} {following}") and not _was_said_in_play(ending, found[0]):
                return f'the viewer itself says "{line[:120]}"'
    return None


def _was_said_in_play(ending: _Ending, words: str) -> bool:
    """A seat's chat, a name or the game's own story is not the viewer's complaint."""
    needle, episode = words.lower().encode(), ending.episode
    frames = (frame.data for frame in islice(episode.frames(GLOBAL_FRAMES), _MOST_FRAMES))
    return needle in episode.head(REPLAY, _MOST_REPLAY_BYTES).lower() or any(needle in data.lower() for data in frames)


def _verdicts(ending: _Ending) -> Iterator[tuple[str, int | None]]:
    """Lines that name the winner, or no one for a draw. What was said earlier too is about one round."""
    last, earlier = ending.pictures[-1], Picture(ending.seen.earlier_lines, ending.names).wordings()
    for line, seat in (*last.winners(), *((line, None) for line in last.draws())):
        if earlier.isdisjoint(Picture([line], ending.names).wordings()):
            yield line, seat


def _wrong_verdict(ending: _Ending) -> str | None:
    verdicts, scores = list(_verdicts(ending)), ending.scores
    best = [slot for slot, score in enumerate(scores) if score == max(scores)]
    # A game may have a winner by its own rules, apart from the scores by which the platform ranks.
    own = [(path, value) for path, value in leaves(ending.results) if re.search("(?i)win|won|victor", str(path[0]))]
    for _, seat in verdicts:
        if seat is None:
            is_right = len(best) > 1 or any(value is None for _, value in own)
            is_right |= any(str(value).lower() in ("draw", "tie") for _, value in leaves(ending.results))
        else:
            is_right = seat in best or any(_names_seat(path, value, seat, ending) for path, value in own)
        if is_right:
            return None
    if not verdicts:
        return None
    line, seat = verdicts[0]
    whom = "" if seat is None else f" (seat {seat})"
    return f'the last picture says "{line[:120]}"{whom}, though seat {best[0]} has the highest score'


def _names_seat(path: Sequence[str | int], value: object, seat: int, ending: _Ending) -> bool:
    return path[-1] == seat if value is True else value in (seat, ending.names.get(seat)) and value is not False


def _score_places(endings: Sequence[_Ending]) -> _Places:
    """Where each seat's score stood, in a replay that agreed beyond chance with its results."""
    places: _Places = {}
    for ending in endings:
        if (picture := ending.agreeing) and len(set(filter(_is_distinctive, ending.scores))) >= 2:
            for slot, score in enumerate(ending.scores):
                own = [one for one in picture.figures if one.shows(score) and one.seat in (slot, None)]
                if _is_distinctive(score) or any(one.seat == slot for one in own):
                    places.setdefault(slot, ({one.place for one in own}, ending))
    return places


def _wrong_numbers(ending: _Ending, endings: Sequence[_Ending]) -> str | None:
    """Numbers count as scores only where something shows that they are."""
    last, scores = ending.pictures[-1], ending.scores
    columns = [
        each for each in last.columns(len(scores)).items() if not ending.is_another_result(dict(enumerate(each[1])))
    ]
    for _, column in columns:
        in_order = zip(sorted(column, key=lambda one: one.value), sorted(scores), strict=True)
        is_shuffled = all(one.shows(score) for one, score in in_order) and any(map(_is_distinctive, scores))
        if is_shuffled and not all(map(Figure.shows, column, scores)) and all(map(last.shares_a_line, column)):
            return f"the last picture puts the scores beside the wrong seats: {_listed(column)}"
    if ending.agreeing:
        return None
    missing = [slot for slot, score in enumerate(scores) if not any(each.shows(score) for each in ending.pictures)]
    for slot, (places, control) in _score_places(endings).items():
        there = [one for one in last.figures if one.place in places]
        if (
            slot in missing
            and len({one.value for one in there}) == 1
            and not ending.is_another_result({slot: there[0]})
        ):
            shown = f"the last picture shows {there[0].text} for seat {slot}"
            return f"{shown}, where the replay of {control.episode.name} shows its score"
    for label, column in columns if missing else ():
        right = [
            score for one, score in zip(column, scores, strict=True) if one.shows(score) and _is_distinctive(score)
        ]
        is_plain = label in _SCORE_WORDS and len({one.unit for one in column} - set(_SCORE_WORDS)) == 0
        if is_plain and right and 2 * len(right) >= len(scores):
            return f"the last picture shows {_listed(column)}, which is right for only some seats"
        if _were_the_scores(ending, column):
            return f"the last picture shows {_listed(column)}, the scores of an earlier moment on /global"
    return None


def _were_the_scores(ending: _Ending, column: Sequence[Figure]) -> bool:
    """Whether a list on /global that ends as the scores held these numbers on its way."""
    held, last = set(), {}
    for frame in islice(ending.episode.frames(GLOBAL_FRAMES), _MOST_FRAMES):
        message = parse(frame.data)
        for key, value in message.items() if isinstance(message, dict) else ():
            if isinstance(value, list) and len(value) == len(column) and all(map(is_score, value)):
                last[key] = value
                if all(map(Figure.shows, column, value)) and any(map(_is_distinctive, value)):
                    held.add(key)
    return any(last[key] == ending.scores for key in held)


def _listed(column: Sequence[Figure]) -> str:
    return ", ".join(one.text for one in column[:12])


@check(
    "replay.viewer-results",
    "The replay's last picture agrees with the results",
    why="People believe the picture, and the league ranks by the results.",
    fix="Record in the replay all that the scores depend on, forfeits and the last turn too, and show those scores.",
    on=Together(Kind.SMOKE, Kind.LEAGUE, *BROKEN_SEAT_KINDS[:4]),
    needs={Need.BROWSER, Need.VIEWER, Need.VIEWER_LEAGUE, Need.VIEWER_BROKEN_SEAT, Need.VIEWER_ENDINGS},
    requires=["results.slots"],
    compares=True,
)
def agrees(case: Case) -> Iterator[Outcome]:
    watched = played_through(case)
    endings = [
        _Ending(episode, seen, scores)
        for episode, visit in watched
        if (seen := visit.playthrough) and seen.last_pictures and (scores := episode.scores)
    ]
    for ending in endings:
        if said := "; ".join(filter(None, (_wrong_numbers(ending, endings), _wrong_verdict(ending), _alarm(ending)))):
            listed = ", ".join(f"{score:g}" for score in ending.scores[:12])
            picture = Exhibit(label="The last picture's text", text=" · ".join(ending.seen.last_pictures[-1])[:800])
            name = ending.episode.name
            yield warn(f"The scores of {name} are {listed}, but {said}.", episode=name, exhibits=[picture])
            return
    if agreed := [each.episode.name for each in endings if _is_seen_to_agree(each)]:
        yield Seen(f"The scores or the winner agree in {', '.join(agreed)}.")
    else:
        yield _why_not_compared(case, bool(endings))


def _is_seen_to_agree(ending: _Ending) -> bool:
    return any(_verdicts(ending)) or bool(ending.agreeing and any(ending.scores))


def _why_not_compared(case: Case, was_read: bool) -> Outcome:
    episodes, gaps = episodes_of(case)
    if not (watched := played_through(case)):
        return why_unvisited(case, episodes) if episodes else gaps[0]
    episode, visit = watched[0]
    if visit.trouble:
        return Unchecked(visit.trouble)
    if blocked := blocked_by_smoke(case, to_the_end=True):
        return blocked
    if visit.ending is None:
        return Skip("No replay was watched to its end.")
    if visit.ending == "unfinished" and not was_read:
        return not_seen_to_end(episode, visit)
    return Skip("The last picture shows neither the scores nor a winner as text that can be read.")
