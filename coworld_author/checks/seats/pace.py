"""Projects how long the league's episode would take with a silent seat."""

from collections.abc import Iterator
from itertools import pairwise

from coworld_author.checks.case import Case
from coworld_author.checks.declaration import Outcome, Seen, Skip, Unchecked, check, warn
from coworld_author.checks.played import (
    REHEARSING,
    did_not_finish,
    first_of,
    in_each,
    manifest_of,
)
from coworld_author.evidence.episode import Episode, seat_frames
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.waits import other_waits

_FRAMES_TO_SHOW_A_PACE = 6


@check(
    "seats.pace",
    "A silent seat does not push the league's episode past its time limit",
    why="Waiting out a deadline on every turn adds up, and nothing is kept from an episode that overruns.",
    fix="Shorten the turn deadline, stop waiting for a seat after a few misses, or raise episode_timeout_minutes.",
    commands=REHEARSING,
    needs=("silent", "ordinary", "league"),
    compares=True,
)
@in_each("silent", runtime="platform-hosted")
def pace(case: Case, episode: Episode) -> Iterator[Outcome]:
    if episode.record.ending == "declared-failure":
        yield Skip("The game ends the episode when a seat is silent.")
        return
    manifest, ordinary = manifest_of(case), first_of(case, "ordinary")
    seconds = None
    if ordinary and ordinary.record.ending == "finished" and episode.record.ending in ("finished", "out-of-time"):
        seconds = _projected_seconds(manifest, episode, ordinary, first_of(case, "league"))
    if episode.record.ending not in ("finished", "out-of-time"):
        yield did_not_finish(episode)
    elif seconds is None:
        yield Unchecked(
            "Too little of the episode with a silent seat was played to show a pace; give the fixture more turns, or "
            "raise --budget-seconds."
        )
    elif seconds >= manifest.episode_timeout_seconds:
        yield warn(
            f"At a silent seat's pace, variant {manifest.variants[0].id} would take about {seconds / 60:.0f} min; its "
            f"limit is {manifest.episode_timeout_seconds / 60:.0f} min.",
            location=case.source.locate("variants", 0, "game_config"),
            episode=episode.name,
        )
    else:
        yield Seen(f"With a silent seat, variant {manifest.variants[0].id} would take about {seconds:.0f} s.")


def _projected_seconds(manifest: Manifest, silent: Episode, ordinary: Episode, league: Episode | None) -> float | None:
    whole = league if league and league.record.ending == "finished" else ordinary
    times = [frame.at for frame in silent.frames(seat_frames(0)) if frame.sender == "game"]
    if len(times) < _FRAMES_TO_SHOW_A_PACE:
        # Too few to show whether the game stops waiting, so the worst case must fit.
        longer = max(1, _frames(whole) / max(1, _frames(ordinary)))
        wait = max((later - earlier for earlier, later in pairwise(times)), default=_playing_time(silent))
        worst = _playing_time(silent) * longer * _deadline_ratio(manifest, silent, wait) + _playing_time(whole)
        decides = longer == 1 or worst < manifest.episode_timeout_seconds
        return worst if decides and silent.record.ending == "finished" else None
    # The second half, because a game may stop waiting for a seat after a few misses.
    gaps = [later - earlier for earlier, later in pairwise(times[len(times) // 2 :])]
    remaining = max(0, _frames(whole) - _frames(silent))
    seconds = _playing_time(silent) + remaining * sum(gaps) / len(gaps)
    return max(_playing_time(whole), seconds * _deadline_ratio(manifest, silent, max(gaps)))


def _playing_time(episode: Episode) -> float:
    return (episode.record.ended_at or 0) - (episode.record.seated_at or 0)


def _frames(episode: Episode) -> int:
    traffic = episode.record.seats[0].traffic
    return traffic.received if traffic else 0


def _deadline_ratio(manifest: Manifest, silent: Episode, wait: float) -> float:
    """How much longer the league's config makes the deadline that the game was seen to wait out."""
    fixture, league = other_waits(manifest, silent.config), other_waits(manifest, manifest.variants[0].game_config)
    matching = [key for key, seconds in fixture.items() if key in league and 0.8 * seconds < wait < 1.5 * seconds + 0.3]
    if not matching:
        return 1
    key = min(matching, key=lambda name: abs(fixture[name] - wait))
    return league[key] / fixture[key] if fixture[key] > 0 else 1
