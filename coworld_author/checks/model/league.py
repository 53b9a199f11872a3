"""The league's episode as it would go with a hosted model, for the checks that project it."""

import math
import shlex
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import wraps

from coworld_author.analysis.model_timeline import Timeline
from coworld_author.analysis.pace import frame_count, playing_time
from coworld_author.checks.model.common import NOTHING_CALLED
from coworld_author.checks.variants.unfinished import length_of
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.model_calls import caller_name, calls_of
from coworld_author.evidence.model_pace import model_pace
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.judge.declaration import Blocked, Case, Outcome, Skip, Unchecked
from coworld_author.judge.played import SLOW_PLAYERS, did_not_finish, episodes_of, first_of, once_per_case
from coworld_author.report.record import Location

_FRAMES_TO_SHOW_A_SHARE = 8
_CALLS_TO_SHOW_A_PACE = 4


@dataclass(frozen=True)
class League:
    timeline: Timeline
    scale: float | None
    """How many times the part that was played the whole episode is. None if that is not known."""
    basis: str
    deadline: tuple[str, float] | None
    """The key and the seconds of the longest wait for a move."""
    place: Location
    has_control: bool
    """Whether the same config was played to its end with instant replies."""

    @property
    def episode(self) -> Episode:
        return self.timeline.episode

    @property
    def variant(self) -> str:
        return f"variant {self.episode.record.variant}"

    @property
    def seconds(self) -> float:
        """Of the whole episode, or else of the part that was played."""
        return self.timeline.seconds * (self.scale or 1)

    @property
    def too_little(self) -> Unchecked:
        """Why there is no `scale`."""
        record = self.episode.record
        if record.ending == Ending.FINISHED:
            return Unchecked(f"In {self.variant} there were more calls than the evidence keeps; try a shorter one.")
        part = f"Only the first {playing_time(self.episode):.0f} s of {self.variant} were played with the model"
        if record.ending == Ending.OUT_OF_TIME or not self.has_control:
            return Unchecked(f"{part}, and its length is not known; raise --budget-seconds.")
        # We stop this episode after a fixed time, whatever the budget.
        return Unchecked(
            f"{part}, and they held too few calls or frames to work out the rest. "
            f"`coworld-author run --variant {shlex.quote(record.variant or '')} --model URL` plays all of it."
        )


def projecting(judge: Callable[[Case, League], Iterable[Outcome]]) -> Callable[[Case], Iterable[Outcome]]:
    @wraps(judge)
    def judged(case: Case) -> Iterator[Outcome]:
        for found in _leagues(case):
            yield from judge(case, found) if isinstance(found, League) else [found]

    return judged


@once_per_case
def _leagues(case: Case) -> list[League | Outcome]:
    episodes, gaps = episodes_of(case, Kind.MODEL_PACE)
    return [*gaps, *(_league(case, episode) for episode in episodes)]


def _league(case: Case, episode: Episode) -> League | Outcome:
    record, pace = episode.record, model_pace(episode)
    if record.missed_the_window:
        return SLOW_PLAYERS
    if pace is None or record.ending not in (Ending.FINISHED, Ending.OPENED, Ending.OUT_OF_TIME):
        ended_alike = any(each.record.ending == record.ending for each in episodes_of(case, Kind.MODEL_FAULT)[0])
        return Blocked("model.faults") if pace and ended_alike else did_not_finish(episode)
    waits = case.profile.other_waits(episode.config)
    moves = [(key, waits[key]) for key in case.profile.turn_wait_keys.value if waits.get(key, 0) > 0]
    deadline = max(moves, key=lambda wait: wait[1], default=None)
    timeline = Timeline(episode, pace, case.settings.model.latency_seconds, deadline[1] if deadline else math.inf)
    is_whole = record.ending == Ending.FINISHED
    if not timeline.calls:
        if calls_of(episode):
            return Blocked("model.calls")
        nothing = f"Nothing called the model in variant {record.variant}"
        if not is_whole:
            return Unchecked(f"{nothing} for as long as it was played.")
        return Skip(f"{nothing}.") if record.variant else NOTHING_CALLED
    control = first_of(case, Kind.LEAGUE)
    control = control if control and control.record.ending == Ending.FINISHED else None
    scale, basis = (1.0, "the whole episode") if is_whole else _extent(case, timeline, control)
    if len(calls_of(episode)) < sum((record.model_calls or {}).values()) and is_whole:
        scale, basis = None, "the calls that the evidence had room for"
    return League(timeline, scale, basis, deadline, case.source.locate("variants", 0, "game_config"), bool(control))


def _extent(case: Case, timeline: Timeline, control: Episode | None) -> tuple[float | None, str]:
    """The control is the same config, played with instant replies."""
    episode = timeline.episode
    part = f"its first {playing_time(episode):.0f} s"
    if len(timeline.calls) < _CALLS_TO_SHOW_A_PACE:
        return None, part
    by_length = None
    if length := length_of(case, episode):
        by_length = length.seconds / playing_time(episode), f"{part}, carried on to {length.key} = {length.count:.0f}"
    if control is None:
        return by_length or (None, part)
    own, usual = ((each.record.model_calls or {}).get(caller_name(None), 0) for each in (episode, control))
    if timeline.is_waited_for(None) and usual >= own >= _CALLS_TO_SHOW_A_PACE:
        return usual / own, f"{part}, carried on to the number of calls in {control.name}"
    # A game that sends frames while it waits sends more of them with a slow model, so a counter says more.
    if by_length and not timeline.pace.waited_for:
        return by_length
    if frame_count(control) >= frame_count(episode) >= _FRAMES_TO_SHOW_A_SHARE and not (
        timeline.pace.outlasted and not timeline.pace.waited_for
    ):
        return frame_count(control) / frame_count(episode), f"{part}, carried on to the length of {control.name}"
    return by_length or (None, part)
