"""Who chose the seeds. Whether they reproduce and vary is judged by the `seed` family."""

from collections.abc import Iterator

from coworld_author.checks.case import Case
from coworld_author.checks.declaration import Outcome, Seen, Skip, Unchecked, check, warn
from coworld_author.checks.hosted.common import EPISODES, VERIFYING, of_the_release
from coworld_author.checks.played import episodes_of
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.hosted_record import HostedRecord, hosted_side

_SOURCES = {
    "platform": "The platform chose the seeds of the unseeded episodes, because the variant's `seed` is an integer. "
    "That does not test the game's own choice of seed; `certify` does.",
    "game": "The unseeded episodes were given no integer seed, so the game chose for itself.",
}


@check(
    "hosted.seeds",
    "A request with a fixed seed played one seed, with the same seats",
    why="Episodes can repeat only if the seed was really fixed, and seats rotate unless they are pinned.",
    fix='Make the request with "game_config_overrides": {"seed": N} and a `slot` for each player, or use --run.',
    commands=VERIFYING,
    needs=EPISODES,
    compares=True,
)
@of_the_release
def seeds(case: Case, hosted: HostedRecord) -> Iterator[Outcome]:
    seeded, gaps = episodes_of(case, "seeded")
    if gaps and all(isinstance(gap, Skip) for gap in gaps) and not any(request.seeded for request in hosted.requests):
        yield from gaps
        return
    yield from gaps
    for request in hosted.requests:
        if finished := [e for e in seeded if e.record.request == request.id and e.record.ending == "finished"]:
            yield _fixed(request.id, finished)
    if seeded and not any(episode.record.ending == "finished" for episode in seeded):
        yield Unchecked("No episode with a fixed seed completed.")
    for episode in episodes_of(case, "unseeded")[0]:
        yield Seen(_SOURCES[hosted_side(episode).seed_source])


def _fixed(request: str, episodes: list[Episode]) -> Outcome:
    played = list(dict.fromkeys(episode.record.seed for episode in episodes))
    if len(played) > 1:
        return warn(
            f"The episodes of {request} record different seeds: {', '.join(map(str, played[:5]))}.",
            'If the request has "game_config_overrides": {"seed": N}, as with --run, the game ignores its seed.',
        )
    seatings = {tuple(seat.player for seat in episode.record.seats) for episode in episodes}
    if len(seatings) == len(episodes) > 1:
        return warn(f"The seats of {request} rotate, so no two of its episodes can be compared.")
    return Seen(f"{request} fixed " + ("a seed that no file shows." if played[0] is None else f"seed {played[0]}."))
