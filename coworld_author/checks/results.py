"""The results, and what the scores are worth."""

import json
from collections.abc import Iterator
from functools import partial

from coworld_author.evidence.episode import RESULTS, Episode, is_score
from coworld_author.evidence.hosted_record import hosted_side
from coworld_author.evidence.terms import Ending, Kind, Role
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Unchecked, check, fail, warn
from coworld_author.judge.played import PLAYING, EveryEpisode, Together, episodes_of, first_of, is_smoke
from coworld_author.manifest.game_schemas import SchemaError, schema_errors
from coworld_author.manifest.text import counted, dotted, printable
from coworld_author.report.record import Exhibit

_ERRORS_SHOWN = 5
_IDLE_KINDS = (Kind.SILENT, Kind.ABSENT, Kind.BAD_FILE)
_file_check = partial(check, commands=(*PLAYING, "verify"), on=EveryEpisode(Kind.SMOKE))


def _excerpt(episode: Episode) -> Exhibit:
    return Exhibit(label=RESULTS, text=episode.head(RESULTS, 600).decode(errors="replace"))


def _lack(case: Case, episode: Episode) -> Unchecked | None:
    """What the platform did not hand over."""
    if episode.record.origin != "hosted":
        return None
    if gap := hosted_side(episode).gaps.get(RESULTS):
        return Unchecked(f"An episode's results could not be had: {gap.cause}.")
    if not episode.record.seats:
        return Unchecked("The platform does not say who played an episode.")
    return None if case.source.manifest else Unchecked("The release's manifest could not be read.")


def _score_fault(results: object, seats: int) -> str | None:
    scores = results.get("scores") if isinstance(results, dict) else None
    if not isinstance(scores, list):
        return "The results have no `scores` array."
    if len(scores) != seats:
        return f"The results have {counted(len(scores), 'score')} for {counted(seats, 'seat')}."
    for slot, score in enumerate(scores):
        if not is_score(score):
            return f"The score of seat {slot} is {printable(json.dumps(score)[:40])}, not a finite number."
    return None


@_file_check(
    "results.schema",
    "The results are JSON that fits game.results_schema",
    why="The platform discards an episode whose results it cannot read or validate.",
    fix="Make the results and game.results_schema agree, for every roster size and every way that an episode can end.",
    step="results-conform",
)
def schema(case: Case, episode: Episode) -> Iterator[Outcome]:
    if episode.record.ending != Ending.FINISHED:
        return
    if lack := _lack(case, episode):
        yield lack
        return
    results, official = episode.results, is_smoke(episode)
    if results is None or results.error or not isinstance(results.value, dict):
        file = episode.record.files.get(RESULTS)
        fault = (results.error or "is not a JSON object") if results else f"is {file.problem if file else 'missing'}"
        remedy = "Write one UTF-8 JSON object to a temporary file, then rename it to COGAME_RESULTS_URI."
        message = f"{RESULTS} {fault}."
        yield fail(message, remedy, episode=episode.name, exhibits=[_excerpt(episode)], official_refuses=official)
        return
    errors = schema_errors(case.manifest.game.results_schema, results.value)
    for error in errors[:_ERRORS_SHOWN]:
        if error.kind != "value":
            yield Unchecked(f"The results could not be validated: {error.message}.")
            continue
        place = f" at `{dotted(error.path)}`" if error.path else ""
        yield fail(
            f"The results do not fit their schema{place}: {error.message}.",
            location=case.source.locate("game", "results_schema", "properties", *error.path[:1]),
            episode=episode.name,
            exhibits=[_excerpt(episode)],
            official_refuses=official,
        )
    if not errors:
        yield Seen()


@_file_check(
    "results.scores",
    "There is one finite score per seat",
    why="Leagues rate players from `scores`, by slot. A loose schema lets NaN, or too few, through the official check.",
    fix="Write `scores` as an array with one finite number for each token, in slot order.",
)
def scores(case: Case, episode: Episode) -> Iterator[Outcome]:
    results = episode.results
    if episode.record.ending == Ending.FINISHED and (lack := _lack(case, episode)):
        yield lack
        return
    if episode.record.ending != Ending.FINISHED or results is None or not isinstance(results.value, dict):
        return
    fault = _score_fault(results.value, len(episode.record.seats))
    if fault is None:
        yield Seen()
    elif any(_concerns_scores(error) for error in schema_errors(case.manifest.game.results_schema, results.value)):
        yield Blocked("results.schema")
    else:
        yield fail(fault, episode=episode.name, exhibits=[_excerpt(episode)])


def _concerns_scores(error: SchemaError) -> bool:
    return error.kind == "value" and (error.path[:1] == ("scores",) or (not error.path and "scores" in error.message))


@check(
    "results.meaningful",
    "Scores depend on how seats play",
    why="A league cannot rank players whose scores tie whatever they do.",
    fix="Make the score reward play, or lengthen the fixture until it does. Check that the baselines' actions count.",
    on=Together(Kind.ORDINARY, *_IDLE_KINDS),
    compares=True,
)
def meaningful(case: Case) -> Iterator[Outcome]:
    episodes, gaps = episodes_of(case)
    scored = [episode for episode in episodes if episode.record.ending == Ending.FINISHED and episode.scores]
    scored = [episode for episode in scored if not episode.record.missed_the_window]
    if len(scored) < 2:
        yield from gaps or [Unchecked("It needs the scores of two episodes.")]
        return
    idle = [episode for episode in scored if not set(_IDLE_KINDS).isdisjoint(episode.record.kinds)]
    ordinary = first_of(case, Kind.ORDINARY)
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
    slot = next(seat.slot for seat in episode.record.seats if seat.role != Role.BASELINE)
    scores = episode.scores or []
    # Where seats are unequal, the idle one may trail and still lose nothing. But a loser's fixed score cannot fall.
    elsewhere = {score for peer in peers if peer.scores != usual for score in peer.scores or ()}
    lost_nothing = scores == usual and bool(elsewhere) and scores[slot] not in {0, *elsewhere}
    return lost_nothing or scores[slot] >= max([*scores, *usual[slot : slot + 1]])


def _table(episodes: list[Episode]) -> Exhibit:
    rows = (f"{item.name:<20} {', '.join(f'{score:g}' for score in item.scores or ())}" for item in episodes[:8])
    return Exhibit(label="Scores by seat", text="\n".join(rows))
