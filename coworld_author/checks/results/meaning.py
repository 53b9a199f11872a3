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
    if one_value or (idle and len({tuple(episode.scores or ()) for episode in scored}) == 1):
        yield warn("The scores were the same in every episode.", episode=scored[0].name, exhibits=[_table(scored)])
    elif idle and ordinary and ordinary.scores and all(_idling_pays(episode, ordinary.scores) for episode in idle):
        message = "A seat that never acted did as well as the baselines, every time."
        yield warn(message, episode=idle[0].name, exhibits=[_table([ordinary, *idle])])
    else:
        yield Seen()


def _idling_pays(episode: Episode, usual: list[float]) -> bool:
    """In a co-operative game the idle seat ties with the others, but the tie is lower than usual."""
    slot = next(seat.slot for seat in episode.record.seats if seat.role != "baseline")
    scores = episode.scores or []
    return scores[slot] >= max(*scores, usual[slot])


def _table(episodes: list[Episode]) -> Exhibit:
    rows = (f"{item.name:<20} {', '.join(f'{score:g}' for score in item.scores or ())}" for item in episodes[:8])
    return Exhibit(label="Scores by seat", text="\n".join(rows))
