"""Whether seats that use up their deadlines push the league's episode past its time limit."""

from collections.abc import Iterator

from coworld_author.analysis.pace import Pace, Projection
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.terms import Capability, Ending, Kind
from coworld_author.judge.declaration import Case, Outcome, Seen, Skip, Unchecked, check, warn
from coworld_author.judge.played import Episodes, did_not_finish, first_of, no_control

_TOO_LITTLE = Unchecked(
    "Too little of the episode with a silent seat was played to show a pace; raise --budget-seconds."
)


@check(
    "seats.pace",
    "A silent or slow seat does not push the league's episode past its time limit",
    why="Waiting out a deadline on every turn adds up, and nothing is kept from an episode that overruns.",
    fix="Shorten the turn deadline, give each seat a clock for the whole game, or raise episode_timeout_minutes.",
    on=Episodes(Kind.SILENT, beside=[Kind.ORDINARY, Kind.LEAGUE, Kind.SLOW], runtime="platform-hosted"),
    compares=True,
    requires=["contract.starts"],
    capabilities={Capability.RELAY},
)
def pace(case: Case, silent: Episode) -> Iterator[Outcome]:
    ordinary, slow = first_of(case, Kind.ORDINARY), first_of(case, Kind.SLOW)
    if silent.record.ending not in (Ending.FINISHED, Ending.OUT_OF_TIME, Ending.DECLARED_FAILURE):
        yield did_not_finish(silent)
    elif ordinary is None or ordinary.record.ending != Ending.FINISHED:
        yield no_control(ordinary)
    else:
        config = case.manifest.variants[0].game_config
        measured = Pace(case.profile, config, silent, ordinary, first_of(case, Kind.LEAGUE))
        # A slow seat is waited for at least as long as a silent one, and it played the league's own variant.
        if slow and (projection := measured.with_a_slow_seat(slow)):
            yield _against_the_limit(case, measured, projection, "a seat that answers just inside each deadline", slow)
        elif silent.record.ending == Ending.DECLARED_FAILURE:
            yield Skip("The game ends the episode when a seat is silent.")
        elif projection := measured.with_a_silent_seat():
            yield _against_the_limit(case, measured, projection, "a silent seat", silent)
        else:
            yield _TOO_LITTLE


def _against_the_limit(case: Case, measured: Pace, projection: Projection, seat: str, episode: Episode) -> Outcome:
    limit, variant, seconds = case.manifest.episode_timeout_seconds, case.manifest.variants[0].id, projection.seconds
    length = f"{seconds / 60:.0f} min" if seconds >= limit else f"{seconds:.0f} s"
    said = f"With {seat}, variant {variant} would take {projection.bound} {length} ({projection.basis})"
    if seconds < limit:
        if projection.bound == "at least":
            return Unchecked(f"Variant {variant} was not played to its end, so its length is not known.")
        return Seen(f"{said}.")
    if projection.bound == "at most":
        return Unchecked(f"{said}, but which deadline it waits for could not be told.")
    deadline = measured.wait.seconds if measured.wait else 0
    for key, wait in measured.league_waits.items():
        if max(projection.waited, deadline) < wait < limit and key not in case.profile.turn_wait_keys.value:
            return Unchecked(f"{said}, unless {key} ends it first. The rehearsal stopped short of that.")
    return warn(
        f"{said}; its limit is {limit / 60:.0f} min.",
        location=case.source.locate("variants", 0, "game_config"),
        episode=episode.name,
    )
