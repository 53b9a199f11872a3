"""Hands checks the episodes that they need, or the reason that those are missing."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import wraps
from typing import Literal, TypeVar, cast

from coworld_author.analysis.causes import never_joined
from coworld_author.analysis.episode_diff import action_times
from coworld_author.analysis.model_harm import Choking, choking
from coworld_author.analysis.network import fatal_calls
from coworld_author.analysis.seed_faults import SeedFault, has_made_up_config, seed_faults
from coworld_author.analysis.topics import MOST_GREETINGS
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import SeatRecord
from coworld_author.evidence.model_faults import FAULTS_RECORD
from coworld_author.evidence.terms import INTERRUPTED, Ending, Kind, Role
from coworld_author.judge.declaration import Blocked, Case, Command, Judge, Outcome, Skip, Unchecked
from coworld_author.report.record import Finding

_T = TypeVar("_T")
EpisodeJudge = Callable[[Case, Episode], Iterable[Outcome]]

CERTIFYING: tuple[Command, ...] = ("quick", "certify")
PLAYING: tuple[Command, ...] = ("quick", "certify", "run")

SLOW_PLAYERS = Unchecked("The players started too slowly on this machine for the game's join window; lower --jobs.")

NOT_ASKED_FOR = Skip("None of the episodes that it needs was asked for.")
TOO_MANY_FRAMES = (
    "The episode sent more than its recordings keep, so its later frames were not searched. Shorten the fixture."
)
_CUT_SHORT = {
    Ending.INTERRUPTED: INTERRUPTED,
    Ending.MACHINE_FAULT: "This machine failed during the run; run the command again.",
}


def why_nothing(case: Case) -> Outcome:
    run = case.run
    if run and (reason := run.not_played or run.obstacle):
        return Unchecked(reason)
    return NOT_ASKED_FOR


def episodes_of(case: Case, *kinds: Kind, model_trouble: bool = False) -> tuple[list[Episode], list[Outcome]]:
    """The episodes of these kinds, and an outcome for each that is missing.

    With no kind named they are of any kind, but those with a misbehaving model come only with `model_trouble`: their
    own checks name the fault that did the harm.
    """
    case.asked.update(kinds)
    if case.evidence is None:
        return [], [why_nothing(case)]
    found, gaps = [], list[Outcome]()
    for episode in case.evidence.episodes:
        if not kinds or not set(kinds).isdisjoint(episode.record.kinds):
            if reason := _CUT_SHORT.get(episode.record.ending):
                gaps.append(Unchecked(reason))
            elif not kinds and has_made_up_config(episode):
                continue  # A game need not play well under a config that no variant has.
            elif not kinds and Kind.RETIRED_VARIABLES in episode.record.kinds:
                continue  # Nor under variables that hosted never sets.
            elif not kinds and not model_trouble and _has_its_own_checks(episode):
                continue
            elif episode in _cut_off(case):
                gaps.append(Blocked("contract.egress"))
            elif (choked := choking_on_replies(case)) and choked.explains(episode):
                gaps.append(Blocked("model.faults"))
            elif any(fault.explains(episode) for fault in faults_of_seeds(case)):
                if kinds:  # A check that reads every episode has others to go by.
                    gaps.append(Blocked("variants.seeds"))
            else:
                found.append(episode)
    for unplayed in case.evidence.run.unplayed:
        if not set(kinds).isdisjoint(unplayed.kinds) or not (kinds or found):
            gaps.append(Unchecked(unplayed.reason) if unplayed.applies else Skip(unplayed.reason))
    return found, gaps if found or gaps else [why_nothing(case)]


class Episodes:
    """A check's `on`: episodes of these kinds are played, and its function gets the case and one episode at a time.

    Those of the kinds `beside` are played too, for the function to compare with. With `runtime`, games of the other
    player runtime are skipped.
    """

    def __init__(
        self,
        *kinds: Kind,
        beside: Collection[Kind] = (),
        runtime: Literal["platform-hosted", "game-hosted"] | None = None,
    ) -> None:
        self.kinds, self.beside, self.runtime = kinds, beside, runtime

    def applies_to(self, case: Case) -> bool:
        manifest = case.source.manifest
        return manifest is None or self.runtime in (None, manifest.game.player_runtime)

    def expected(self, case: Case) -> Collection[Kind]:
        """The kinds that a whole certification of this game has for the check."""
        return self.kinds if self.applies_to(case) else ()

    def read(self, case: Case) -> tuple[list[Episode], list[Outcome]]:
        return episodes_of(case, *self.kinds)

    def outcomes(self, case: Case, judge: Judge) -> Iterable[Outcome]:
        if not self.applies_to(case):
            return [Skip(f"It applies to {self.runtime} games.")]
        episodes, gaps = self.read(case)
        outcomes = gaps + [outcome for episode in episodes for outcome in judge(case, episode)]
        if not outcomes and any(map(never_joined, episodes)):
            return [Blocked("players.act")]
        return outcomes or [Unchecked("No episode got far enough to show it.")]


class EveryEpisode(Episodes):
    """Episodes of these kinds are played, and the function gets each that was played, whatever its kind."""

    def read(self, case: Case) -> tuple[list[Episode], list[Outcome]]:
        return episodes_of(case)


class EveryLeak(Episodes):
    """As `EveryEpisode`, with those in which the model misbehaved: the report of an error is where secrets slip out."""

    def read(self, case: Case) -> tuple[list[Episode], list[Outcome]]:
        return episodes_of(case, model_trouble=True)


class Together(Episodes):
    """Episodes of these kinds are played, where a game has them. The function gets the case, and finds them itself."""

    def __init__(self, *kinds: Kind) -> None:
        super().__init__(beside=kinds)

    def outcomes(self, case: Case, judge: Judge) -> Iterable[Outcome]:
        return judge(case)


def unless_game_hosted(case: Case) -> Skip | None:
    return Skip("It applies to platform-hosted games.") if case.game_hosted else None


def once_per_case(compute: Callable[[Case], _T]) -> Callable[[Case], _T]:
    """For a comparison that several checks read."""

    @wraps(compute)
    def remembered(case: Case) -> _T:
        if compute not in case.computed:
            case.computed[compute] = compute(case)
        return cast(_T, case.computed[compute])

    return remembered


@once_per_case
def _cut_off(case: Case) -> Collection[Episode]:
    """The episodes that may have failed only because the network was closed."""
    return fatal_calls(case.episodes)


@once_per_case
def choking_on_replies(case: Case) -> Choking | None:
    """Only `certify` has the check that reports it."""
    if case.evidence is None or case.command != "certify":
        return None
    return choking([episode for episode in case.evidence.episodes if episode not in _cut_off(case)])


@once_per_case
def faults_of_seeds(case: Case) -> list[SeedFault]:
    return seed_faults(case.episodes)


def once_per_player(judge: EpisodeJudge) -> EpisodeJudge:
    """A player that fills several seats has one fault, and its first seat stands for the rest."""

    @wraps(judge)
    def judged(case: Case, episode: Episode) -> Iterator[Outcome]:
        blamed = set()
        for outcome in judge(case, episode):
            if isinstance(outcome, Finding) and outcome.slot is not None:
                player = episode.record.seats[outcome.slot].player
                if (player, outcome.severity) in blamed:
                    continue
                blamed.add((player, outcome.severity))
            yield outcome

    return judged


def is_smoke(episode: Episode) -> bool:
    """Whether the official certifier plays this episode too, and so would meet the same fault."""
    return Kind.SMOKE in episode.record.kinds


def is_ordinary(episode: Episode) -> bool:
    """Whether baselines sat in every seat, with nothing done to them."""
    record = episode.record
    untouched = all(seat.role == Role.BASELINE and not seat.scripted for seat in record.seats)
    untouched = untouched and not has_model_trouble(episode) and Kind.DEAF not in record.kinds
    return untouched and record.ending != Ending.OPENED and Kind.DOORS not in record.kinds


def has_model_trouble(episode: Episode) -> bool:
    """Whether the model was made to misbehave or to take its time, and was called."""
    record = episode.record
    return bool(record.model_calls) and not {Kind.OUTAGE, Kind.MODEL_FAULT, Kind.MODEL_PACE}.isdisjoint(record.kinds)


def _has_its_own_checks(episode: Episode) -> bool:
    """The first release kept no record of the faults, and left an outage's files and logs to the other checks."""
    return has_model_trouble(episode) and (FAULTS_RECORD in episode.damage or bool(episode.size(FAULTS_RECORD)))


def has_wrong_moves(episode: Episode) -> bool:
    """Whether `seats.wrong-moves` judges its ending and its results, and names the message that spoiled them."""
    return any(seat.role == Role.WRONG_MOVES for seat in episode.record.seats)


def acted(case: Case, episode: Episode, seat: SeatRecord) -> bool:
    """Whether a seat sent anything but a greeting."""
    traffic = seat.traffic
    if traffic is None or not traffic.sent:
        return False
    return traffic.sent > MOST_GREETINGS or traffic.capped or bool(action_times(episode, seat.slot, case.profile))


def outgrew_its_recordings(episode: Episode) -> bool:
    sockets = (episode.record.spectator, *(seat.traffic for seat in episode.record.seats))
    return any(traffic and traffic.capped for traffic in sockets)


def did_not_finish(episode: Episode) -> Unchecked:
    if never_joined(episode):
        return Blocked("players.act")
    if episode.record.ending == Ending.OUT_OF_TIME:
        return Unchecked(f"Episode {episode.name} did not fit the time budget; raise --budget-seconds.")
    return Unchecked(f"Episode {episode.name} did not finish.")


def no_control(ordinary: Episode | None) -> Unchecked:
    """For a check that compares with an ordinary episode, when none finished."""
    return did_not_finish(ordinary) if ordinary else Unchecked("No ordinary episode was played to compare with.")


def first_of(case: Case, kind: Kind) -> Episode | None:
    return next(iter(episodes_of(case, kind)[0]), None)


def was_wrongly_refused(case: Case, seat: SeatRecord) -> bool:
    """Whether the game keeps this seat out of ordinary play too, which `contract.valid-token` reports."""
    ordinary = first_of(case, Kind.ORDINARY)
    if not (seat.was_kept_out and ordinary and first_of(case, Kind.EARLY)):
        return False
    return not ordinary.record.missed_the_window and any(other.was_kept_out for other in ordinary.record.seats)


def baselines_crash(case: Case) -> bool:
    """Whether a baseline crashes even in ordinary play, which then explains its crashes elsewhere."""
    return any(
        episode.record.ending == Ending.PLAYER_CRASHED for episode in episodes_of(case, Kind.SMOKE, Kind.ORDINARY)[0]
    )
