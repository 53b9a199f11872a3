"""The results file, in every episode that wrote one."""

import json
from collections.abc import Iterator

from coworld_author.checks.case import Case
from coworld_author.checks.declaration import Outcome, Seen, Unchecked, check, fail
from coworld_author.checks.played import PLAYING, in_each, is_smoke, manifest_of
from coworld_author.evidence.episode import RESULTS, Episode, is_score
from coworld_author.evidence.hosted_record import hosted_side
from coworld_author.manifest.game_schemas import SchemaError, schema_errors
from coworld_author.manifest.text import dotted, printable
from coworld_author.report.record import Exhibit

_ERRORS_SHOWN = 5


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
        return f"The results have {len(scores)} score{'s' * (len(scores) != 1)} for {seats} seat{'s' * (seats != 1)}."
    for slot, score in enumerate(scores):
        if not is_score(score):
            return f"The score of seat {slot} is {printable(json.dumps(score)[:40])}, not a finite number."
    return None


@check(
    "results.schema",
    "The results are JSON that fits game.results_schema",
    why="The platform discards an episode whose results it cannot read or validate.",
    fix="Make the results and game.results_schema agree, for every roster size and every way that an episode can end.",
    commands=(*PLAYING, "verify"),
    needs=("smoke",),
    step="results-conform",
)
@in_each()
def schema(case: Case, episode: Episode) -> Iterator[Outcome]:
    if episode.record.ending != "finished":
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
    errors = schema_errors(manifest_of(case).game.results_schema, results.value)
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


@check(
    "results.scores",
    "There is one finite score per seat",
    why="Leagues rate players from `scores`, by slot. A loose schema lets NaN, or too few, through the official check.",
    fix="Write `scores` as an array with one finite number for each token, in slot order.",
    commands=(*PLAYING, "verify"),
    needs=("smoke",),
)
@in_each()
def scores(case: Case, episode: Episode) -> Iterator[Outcome]:
    results = episode.results
    if episode.record.ending == "finished" and (lack := _lack(case, episode)):
        yield lack
        return
    if episode.record.ending != "finished" or results is None or not isinstance(results.value, dict):
        return
    fault = _score_fault(results.value, len(episode.record.seats))
    if fault is None:
        yield Seen()
    elif any(_concerns_scores(error) for error in schema_errors(manifest_of(case).game.results_schema, results.value)):
        yield Unchecked("The scores do not fit their schema; see results.schema.")
    else:
        yield fail(fault, episode=episode.name, exhibits=[_excerpt(episode)])


def _concerns_scores(error: SchemaError) -> bool:
    return error.kind == "value" and (error.path[:1] == ("scores",) or (not error.path and "scores" in error.message))
