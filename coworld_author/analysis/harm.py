"""What harm an episode with a wayward seat shows, and which of its changes did it."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from itertools import pairwise

from coworld_author.analysis.causes import declaration_fault, declared_slot, ending_text, never_joined
from coworld_author.analysis.logs import telling_crash
from coworld_author.analysis.pestering import turn_deadline
from coworld_author.analysis.results import results_misfit
from coworld_author.analysis.topics import is_small_talk
from coworld_author.evidence.episode import GLOBAL_FRAMES, Episode, seat_frames
from coworld_author.evidence.terms import Ending, Kind, Role
from coworld_author.evidence.wrong_moves import MovesRecord, Usual, moves_record
from coworld_author.manifest.model import Manifest
from coworld_author.profile import GameProfile

SAVED = "saved-"

# Far more than load adds to a pause.
_HOLD_UP_SECONDS = 5.0
_TIMES_THE_USUAL = 10
_SCALE_WHEN_ALL_ARE_ZERO = 100
_TIMES_AS_LOW = 1000
_USUAL_KINDS = {Kind.SMOKE, Kind.ORDINARY, Kind.SEEDED, Kind.RESEEDED, Kind.UNSEEDED, Kind.MORE_SEEDS}


class Symptom(StrEnum):
    CRASH = "crash"
    HANG = "hang"
    BLAME = "blame"
    RESULTS = "results"
    HOLD_UP = "hold-up"
    SCORE = "score"


@dataclass(frozen=True)
class Harm:
    symptom: Symptom
    clause: str
    """What went wrong, with no figure that varies between runs."""
    place: str = ""
    """Tells one crash from another."""
    figures: str = ""

    @property
    def cause(self) -> tuple[Symptom, str]:
        return self.symptom, self.place

    @property
    def is_of_time(self) -> bool:
        return self.symptom in (Symptom.HANG, Symptom.HOLD_UP)


def is_saved_case(episode: Episode) -> bool:
    """Whether it repeats a failure that an earlier run confirmed."""
    return episode.name.startswith(SAVED)


def left_its_script(episode: Episode) -> bool:
    """Whether the game may only have waited for moves that a script does not have. Real players then play it again."""
    record = episode.record
    # Beside a peer that never reads, the silent seat's episode is the control for a standstill.
    endings = (Ending.OPENED,) if Kind.DEAF in record.kinds else (Ending.OPENED, Ending.STALLED)
    return record.scripted is not None and record.ending in endings


def was_seen_through(episode: Episode) -> bool:
    """Whether its ending is the game's doing, and not ours or a player's."""
    record = episode.record
    endings = (Ending.FINISHED, Ending.DECLARED_FAILURE, Ending.GAME_EXITED, Ending.STALLED, Ending.OVERRAN)
    # A game that calls the model as it starts may be dead of the answer before our first probe.
    was_up = record.healthy_at is not None or (record.ending == Ending.GAME_EXITED and bool(record.model_calls))
    is_fair = was_up and not record.missed_the_window and not never_joined(episode)
    return record.ending in endings and is_fair and not left_its_script(episode)


@lru_cache(maxsize=256)
def bad_ending(episode: Episode) -> Harm | None:
    record = episode.record
    if record.ending == Ending.FINISHED or not was_seen_through(episode):
        return None
    if record.ending == Ending.DECLARED_FAILURE:
        # Once a game has gone another way, a scripted seat's moves may be illegal too.
        guilty = [seat.slot for seat in record.seats if seat.role != Role.BASELINE or seat.scripted]
        is_just = not declaration_fault(episode) and declared_slot(episode) in guilty
        return None if is_just else Harm(Symptom.BLAME, ending_text(episode))
    if record.ending != Ending.GAME_EXITED:
        return Harm(Symptom.HANG, ending_text(episode))
    crash = telling_crash(episode.game_log())
    place = (crash.place or re.sub(r"\d+", "", crash.summary)) if crash else str(record.game.exit_code)
    return Harm(Symptom.CRASH, ending_text(episode), place)


@lru_cache(maxsize=256)
def longest_pause(episode: Episode, profile: GameProfile) -> float:
    """The longest time without a frame for any of the sound seats, once all have joined. Heartbeats are none."""
    record = episode.record
    seated = [seat for seat in record.seats if seat.traffic and seat.traffic.received]
    sound = [seat for seat in seated if seat.role == Role.BASELINE] or seated
    sockets = [(seat_frames(seat.slot), seat.traffic) for seat in sound] or [(GLOBAL_FRAMES, record.spectator)]
    began = record.play_began_at
    frames = (frame for name, _ in sockets for frame in episode.frames(name) if frame.sender == "game")
    times = sorted(frame.at for frame in frames if frame.at >= began and not is_small_talk(frame.data, profile))
    if any(traffic is None or traffic.capped for _, traffic in sockets):
        # What was not recorded is no pause.
        capped = [name for name, traffic in sockets if traffic and traffic.capped]
        until = min((max((frame.at for frame in episode.frames(name)), default=0) for name in capped), default=0)
        times = [at for at in times if at <= until]
    elif record.ended_at:
        times.append(record.ended_at)
    return max((later - earlier for earlier, later in pairwise(times)), default=0.0)


def usual_play(episodes: Iterable[Episode], profile: GameProfile) -> Usual:
    ended = [episode for episode in episodes if episode.record.ending in (Ending.FINISHED, Ending.DECLARED_FAILURE)]
    ordinary = [each for each in ended if not _USUAL_KINDS.isdisjoint(each.record.kinds) and not each.record.variant]
    scores = [score for episode in ordinary for score in episode.scores or ()]
    # Only a silent seat shows how long the game's own deadlines are.
    silent = [episode for episode in ended if Kind.SILENT in episode.record.kinds]
    timed = silent and [*silent, *(episode for episode in ordinary if Kind.ORDINARY in episode.record.kinds)]
    return Usual(
        pause=max((longest_pause(episode, profile) for episode in timed), default=None),
        scores=(min(scores), max(scores)) if scores else None,
    )


def hold_up_limit(usual: float) -> float:
    return 2 * usual + _HOLD_UP_SECONDS


def hold_up(episode: Episode, usual: float | None, profile: GameProfile) -> Harm | None:
    if usual is None or episode.record.ending != Ending.FINISHED:
        return None
    if (pause := longest_pause(episode, profile)) <= hold_up_limit(max(usual, turn_deadline(episode.config, profile))):
        return None
    figures = f"The others heard nothing for {pause:.0f} s. Beside a silent seat they wait at most {usual:.1f} s."
    return Harm(Symptom.HOLD_UP, "the game held up the other seats", figures=figures)


class Examiner:
    """Finds harm by comparing with the other episodes of a run."""

    def __init__(self, episodes: Sequence[Episode], manifest: Manifest, profile: GameProfile) -> None:
        self._episodes, self._manifest, self._profile = episodes, manifest, profile
        self.usual = usual_play(episodes, profile)
        kinds = {Kind.WRONG_MOVES, Kind.SHRINKING}
        found = ((each, moves_record(each)) for each in episodes if not kinds.isdisjoint(each.record.kinds))
        self.records: dict[Episode, MovesRecord] = {episode: record for episode, record in found if record}

    def harm(self, episode: Episode) -> Harm | None:
        if episode.record.ending != Ending.FINISHED:
            return bad_ending(episode)
        saved = self.records[episode].usual if episode in self.records else Usual()
        pause = saved.pause if self.usual.pause is None else self.usual.pause
        return (
            self._bad_results(episode)
            or hold_up(episode, pause, self._profile)
            or _outlier(episode, self.usual.scores or saved.scores)
        )

    def _bad_results(self, episode: Episode) -> Harm | None:
        results = episode.results
        if results is None or results.error:
            return Harm(Symptom.RESULTS, "the game wrote results that cannot be read")
        if episode.scores is None:
            return Harm(Symptom.RESULTS, "the results did not have one finite score for each seat")
        if error := results_misfit(self._manifest, episode):
            return Harm(Symptom.RESULTS, "the results did not fit their schema", figures=error.message)
        return None

    def shared_with(self, harm: Harm, *, rejoined: bool = False) -> Kind | None:
        """The kind of a plainer episode that went wrong in the same way."""
        kinds = [Kind.ORDINARY, Kind.SILENT, Kind.DROPPED, Kind.MALFORMED, *([Kind.RECONNECT] if rejoined else [])]
        if harm.is_of_time:
            # Two hangs need not have one cause, but a wrong move can leave a seat silent or gone.
            kinds = [Kind.SILENT, Kind.DROPPED] if harm.symptom == Symptom.HANG else []
        plainer = ((kind, episode) for kind in kinds for episode in self._episodes if kind in episode.record.kinds)
        harms = ((kind, self.harm(episode)) for kind, episode in plainer)
        return next((kind for kind, other in harms if other and other.cause == harm.cause), None)

    def failures(self, being_traced: Collection[str] = ()) -> list["Failure"]:
        """One for each cause: from a saved case, or the episode that is being narrowed down, or else the first."""
        found: dict[tuple[Symptom, str], Failure] = {}
        traced = {*being_traced, *(record.origin for record in self.records.values())}
        for episode in sorted(self.records, key=lambda each: (not is_saved_case(each), each.name not in traced)):
            record = self.records[episode]
            if record.origin is None and record.sent and (harm := self.harm(episode)) and harm.cause not in found:
                found[harm.cause] = self._traced(episode, harm)
        return list(found.values())

    def _traced(self, origin: Episode, harm: Harm) -> "Failure":
        tries = {each: record for each, record in self.records.items() if record.origin == origin.name}
        control = next((each for each, record in tries.items() if record.is_control), None)
        repeats = [each for each, record in tries.items() if record.sent and self.shows(each, harm)]
        smallest = min([*repeats, origin], key=lambda each: len(self.records[each].sent))
        record = self.records[smallest]
        was_retried = any(len(each.sent) >= len(self.records[origin].sent) for each in tries.values())
        return Failure(origin, smallest, record, self.harm(smallest) or harm, control, bool(repeats), was_retried)

    def shows(self, episode: Episode, harm: Harm) -> bool:
        other = self.harm(episode)
        return other is not None and other.symptom == harm.symptom

    def is_confirmed(self, failure: "Failure") -> bool:
        """Whether the changes did it again, and the same episode without them did not."""
        control = failure.control
        is_clean = control is not None and was_seen_through(control) and not self.shows(control, failure.harm)
        seats = {sent.change.slot for sent in failure.record.sent}
        # With two such seats, one may have been given what the other forfeited.
        return failure.repeated and is_clean and (failure.harm.symptom != Symptom.SCORE or len(seats) == 1)


@dataclass(frozen=True)
class Failure:
    """One harm that wrong moves did, with the episodes that narrowed it down."""

    origin: Episode
    episode: Episode
    """The one that shows it with the fewest changes."""
    record: MovesRecord
    harm: Harm
    control: Episode | None
    repeated: bool
    was_retried: bool
    """Whether all of its changes were sent once more."""


def _outlier(episode: Episode, usual: tuple[float, float] | None) -> Harm | None:
    if usual is None:
        return None
    low, high = usual
    scale = max(high - low, abs(low), abs(high)) or _SCALE_WHEN_ALL_ARE_ZERO
    scored = list(zip(episode.record.seats, episode.scores or (), strict=False))
    own = min((score for seat, score in scored if seat.role == Role.WRONG_MOVES), default=low)
    for seat, score in scored:
        figures = f"Seat {seat.slot} scored {score:g}. In ordinary play, scores are from {low:g} to {high:g}."
        if seat.role == Role.WRONG_MOVES and score > high + _TIMES_THE_USUAL * scale:
            return Harm(Symptom.SCORE, "it scored far more than any seat does in ordinary play", figures=figures)
        # A seat's own penalty is no gain, however large, and a team shares it.
        if seat.role == Role.BASELINE and score < min(low, own) - _TIMES_AS_LOW * scale:
            return Harm(Symptom.SCORE, "another seat scored far less than any does in ordinary play", figures=figures)
    return None
