"""Tells a failure that a seed causes from one that an episode's variant, roster or broken seat causes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from coworld_author.analysis.causes import never_joined
from coworld_author.analysis.logs import telling_crash
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.terms import Ending, Kind, Role

_PLAIN = {Kind.ORDINARY, Kind.RESEEDED, Kind.MORE_SEEDS}
_OF_THE_GAME = (Ending.GAME_EXITED, Ending.UNHEALTHY, Ending.STALLED, Ending.OVERRAN)
_OF_A_PLAYER = (Ending.PLAYER_CRASHED, Ending.DECLARED_FAILURE)


@dataclass(frozen=True)
class Failure:
    """Equal for two episodes that went wrong in the same way."""

    ending: Ending
    exit_code: int | None = None
    trace: str = ""
    """The crash's place and type, or else its summary without figures: the values in it may follow the seed."""


def has_only_baselines(episode: Episode) -> bool:
    return all(seat.role == Role.BASELINE and not seat.scripted for seat in episode.record.seats)


def is_plain(episode: Episode) -> bool:
    """Whether it is the fixture under hosted rules, with the real baselines and a known seed."""
    record = episode.record
    return not _PLAIN.isdisjoint(record.kinds) and has_only_baselines(episode) and record.seed is not None


def has_made_up_config(episode: Episode) -> bool:
    return episode.record.kinds == [Kind.EXPLORED]


@lru_cache(maxsize=2048)
def failure_of(episode: Episode) -> Failure | None:
    """None if it finished, or if we, this machine or a seat that was broken on purpose may have ended it."""
    record = episode.record
    endings = (*_OF_THE_GAME, *_OF_A_PLAYER) if has_only_baselines(episode) else _OF_THE_GAME
    if record.ending not in endings or never_joined(episode):
        return None
    # A game that dies early leaves its players outside, so a missed window explains only the other endings.
    if record.ending == Ending.GAME_EXITED:
        return Failure(record.ending, record.game.exit_code, _trace(episode.game_log()) if record.game.crashed else "")
    if record.missed_the_window:
        return None
    if record.ending == Ending.PLAYER_CRASHED and (seat := record.crashed_seat) and seat.program:
        return Failure(record.ending, seat.program.exit_code, _trace(episode.log_of(seat.slot)))
    return Failure(record.ending)


def _trace(log: str) -> str:
    if (crash := telling_crash(log)) is None:
        return ""
    if crash.place:
        return f"{crash.place} {crash.summary.partition(':')[0]}"
    return re.sub(r"0x[0-9a-f]+|[0-9]+", "", crash.summary)


@dataclass(frozen=True)
class SeedFault:
    """A failure that came twice with one seed, while the fixture finished with another."""

    failure: Failure
    witnesses: tuple[Episode, ...]
    """For each such seed, the plain episode that was played to confirm it."""
    control: Episode

    def explains(self, episode: Episode) -> bool:
        """With no trace to tell them apart, a broken seat's failure under another seed may be another fault."""
        if Kind.SMOKE in episode.record.kinds or failure_of(episode) != self.failure:
            return False
        seeds = {witness.record.seed for witness in self.witnesses}
        is_fixture = Kind.UNSEEDED in episode.record.kinds or Kind.MORE_SEEDS in episode.record.kinds
        return bool(self.failure.trace) or episode.record.seed in seeds or is_fixture


def seed_faults(episodes: Sequence[Episode]) -> list[SeedFault]:
    finished = [each for each in episodes if is_plain(each) and each.record.ending == Ending.FINISHED]
    failed = [each for each in episodes if failure_of(each) and not has_made_up_config(each)]
    sound_seeds, found = {each.record.seed for each in finished}, dict[Failure, dict[int | None, Episode]]()
    for witness in sorted(failed, key=lambda each: (len(each.name), each.name)) if finished else ():
        seed, failure = witness.record.seed, failure_of(witness)
        if failure and is_plain(witness) and Kind.MORE_SEEDS in witness.record.kinds and seed not in sound_seeds:
            alike = [each for each in failed if (each.record.seed, failure_of(each)) == (seed, failure)]
            if len(alike) > 1:
                found.setdefault(failure, {}).setdefault(seed, witness)
    return [SeedFault(failure, tuple(witnesses.values()), finished[0]) for failure, witnesses in found.items()]
