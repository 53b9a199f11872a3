"""The results file, and whether its scores are fit to rank players by."""

import json
from collections.abc import Iterator, Sequence
from functools import partial

from coworld_author.analysis.scores.attribution import read_attribution
from coworld_author.analysis.scores.board import (
    BROKEN_KINDS,
    USUAL_KINDS,
    Reading,
    Scoreboard,
    arrivals,
    idle_slots,
    is_scripted,
    is_tied,
    of_kind,
)
from coworld_author.analysis.scores.effort import read_effort
from coworld_author.evidence.episode import RESULTS, Episode, is_score
from coworld_author.evidence.hosted_record import hosted_side
from coworld_author.evidence.terms import Capability, Ending, Kind
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Skip, Unchecked, check, fail, warn
from coworld_author.judge.played import (
    PLAYING,
    EveryEpisode,
    Together,
    episodes_of,
    has_wrong_moves,
    is_smoke,
    once_per_case,
)
from coworld_author.judge.rules_errors import RULES_AT_FAULT, rules_errors
from coworld_author.judge.wording import file_exhibit
from coworld_author.manifest.game_schemas import SchemaError, schema_errors
from coworld_author.manifest.text import counted, dotted, printable
from coworld_author.report.record import Exhibit

_ERRORS_SHOWN = 5
_EPISODES_SHOWN = 12
_file_check = partial(check, commands=(*PLAYING, "verify"), on=EveryEpisode(Kind.SMOKE))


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
    if episode.record.ending != Ending.FINISHED or has_wrong_moves(episode):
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
        yield fail(
            message, remedy, episode=episode.name, exhibits=[file_exhibit(episode, RESULTS)], official_refuses=official
        )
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
            exhibits=[file_exhibit(episode, RESULTS)],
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
    if has_wrong_moves(episode):
        return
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
        yield fail(fault, episode=episode.name, exhibits=[file_exhibit(episode, RESULTS)])


def _concerns_scores(error: SchemaError) -> bool:
    return error.kind == "value" and (error.path[:1] == ("scores",) or (not error.path and "scores" in error.message))


@once_per_case
def _board(case: Case) -> Scoreboard:
    episodes = episodes_of(case)[0]
    trials = of_kind(episodes, Kind.JOIN_ORDER, Kind.IDLE)
    return Scoreboard(episodes, case.profile, can_script=any(map(is_scripted, trials)))


@once_per_case
def _attribution(case: Case) -> Reading:
    return read_attribution(_board(case), seats_join=not case.game_hosted)


@check(
    "results.slots",
    "Each score is in its own seat's slot",
    why="Hosted players join in any order, and a league credits `scores[n]` to the player in slot n.",
    fix="Keep each seat's state under the slot of its token, and write every per-seat list of the results in slot "
    "order, with an entry for an absent seat too.",
    on=Together(*USUAL_KINDS, *BROKEN_KINDS, Kind.LATE, Kind.JOIN_ORDER),
    compares=True,
)
def slots(case: Case) -> Iterator[Outcome]:
    board = _board(case)
    if board.ordinary is None:
        yield from episodes_of(case, Kind.ORDINARY)[1] or [Unchecked("It needs the scores of an ordinary episode.")]
    elif not case.game_hosted and (lack := case.lacks(Capability.RELAY)):
        yield lack
    else:
        yield _outcome(_attribution(case))


@check(
    "results.meaningful",
    "Scores depend on how seats play",
    why="A league cannot rank players whose scores tie whatever they do, or who win or draw by doing nothing.",
    fix="Make the score reward play, and let a seat that never acts lose while the others play on. Check that the "
    "baselines' actions count, and that the fixture is long enough for them to.",
    on=Together(*USUAL_KINDS, *BROKEN_KINDS, Kind.IDLE),
    compares=True,
)
def meaningful(case: Case) -> Iterator[Outcome]:
    board = _board(case)
    if not board.usual or len(board.scored) < 2:
        yield from episodes_of(case)[1] or [Unchecked("It needs the scores of two episodes.")]
        return
    reading = read_effort(board, case.manifest.tags or ())
    # A seat that is given another's score may seem to win by idling.
    has_a_winner = reading.status == "warn" and not is_tied(reading.episodes[0])
    if reading.status == "warn" and rules_errors(case):
        yield RULES_AT_FAULT  # Moves that are lost earn nothing.
    elif has_a_winner and _attribution(case).status in ("warn", "fail"):
        yield Blocked("results.slots")
    else:
        yield _outcome(reading)


def _outcome(reading: Reading) -> Outcome:
    if reading.status == "seen":
        return Seen(reading.message)
    if reading.status == "skip":
        return Skip(reading.message)
    if reading.status == "unchecked":
        return Unchecked(reading.message)
    finding = fail if reading.status == "fail" else warn
    return finding(reading.message, episode=reading.episodes[0].name, exhibits=[_table(reading.episodes)])


def _table(episodes: Sequence[Episode]) -> Exhibit:
    rows = []
    for episode in episodes[:_EPISODES_SHOWN]:
        notes, order = [f"seat {slot} idle" for slot in idle_slots(episode)], arrivals(episode)
        if len(notes) == len(order) > 1:
            notes = ["every seat idle"]
        if order != sorted(order):
            notes.append(f"joined {', '.join(map(str, order))}")
        row = f"{episode.name:<20} {', '.join(f'{score:g}' for score in episode.scores or ())}"
        rows.append(f"{row}  ({'; '.join(notes)})" if notes else row)
    return Exhibit(label="Scores by seat", text="\n".join(rows))
