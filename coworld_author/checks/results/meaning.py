"""Whether scores tell players apart."""

from collections.abc import Iterator

from coworld_author.checks.case import Case
from coworld_author.checks.declaration import Outcome, Seen, Unchecked, check, warn
from coworld_author.checks.played import REHEARSING, episodes_of, first_of
from coworld_author.evidence.episode import Episode
from coworld_author.report.record import Exhibit

_IDLE_KINDS = ("silent", "absent", "bad-file")


@check(
    "results.meaningful",
    "Scores depend on how seats play",
    why="A league cannot rank players whose scores tie whatever they do.",
    fix="Make the score reward play, or lengthen the fixture until it does. Check that the baselines' actions count.",
    commands=REHEARSING,
    needs=("ordinary", *_IDLE_KINDS),
    compares=True,
)
def meaningful(case: Case) -> Iterator[Outcome]:
    episodes, gaps = episodes_of(case)
    scored = [episode for episode in episodes if episode.record.ending == "finished" and episode.scores]
    scored = [episode for episode in scored if not episode.record.missed_the_window]
    if len(scored) < 2:
        yield from gaps or [Unchecked("It needs the scores of two episodes.")]
        return
    idle = [episode for episode in scored if not set(_IDLE_KINDS).isdisjoint(episode.record.kinds)]
    ordinary = first_of(case, "ordinary")
    one_value = len({score for episode in scored for score in episode.scores or ()}) == 1
    # Other rosters have other scores, whatever the seats do.
    peers = [episode for episode in scored if idle and len(episode.record.seats) == len(idle[0].record.seats)]
    if one_value or (len(peers) > len(idle) and _all_alike(peers)):
        yield warn(
            "The scores were the same in every episode.", episode=scored[0].name, exhibits=[_table(peers or scored)]
        )
    elif (
        idle and ordinary and ordinary.scores and all(_idling_pays(episode, ordinary.scores, peers) for episode in idle)
    ):
        message = "A seat that never acted did as well as the baselines, every time."
        yield warn(message, episode=idle[0].name, exhibits=[_table([ordinary, *idle])])
    elif _all_alike(scored):
        yield Unchecked("The scores never changed, but no episode with an idle seat has scores to set beside them.")
    else:
        yield Seen()


def _all_alike(episodes: list[Episode]) -> bool:
    return len({tuple(episode.scores or ()) for episode in episodes}) == 1


def _idling_pays(episode: Episode, usual: list[float], peers: list[Episode]) -> bool:
    """In a co-operative game the idle seat ties with the others, but the tie is lower than usual."""
    slot = next(seat.slot for seat in episode.record.seats if seat.role != "baseline")
    scores = episode.scores or []
    # Where seats are unequal, the idle one may trail and still lose nothing. But a loser's fixed score cannot fall.
    elsewhere = {score for peer in peers if peer.scores != usual for score in peer.scores or ()}
    lost_nothing = scores == usual and bool(elsewhere) and scores[slot] not in {0, *elsewhere}
    return lost_nothing or scores[slot] >= max([*scores, *usual[slot : slot + 1]])


def _table(episodes: list[Episode]) -> Exhibit:
    rows = (f"{item.name:<20} {', '.join(f'{score:g}' for score in item.scores or ())}" for item in episodes[:8])
    return Exhibit(label="Scores by seat", text="\n".join(rows))
