"""The results, and what the scores are worth."""

import json
from collections.abc import Iterator
from functools import partial

from coworld_author.analysis import effort
from coworld_author.evidence.episode import RESULTS, Episode, is_score
from coworld_author.evidence.hosted_record import hosted_side
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Unchecked, check, fail, warn
from coworld_author.judge.played import PLAYING, EveryEpisode, Together, episodes_of, first_of, is_smoke
from coworld_author.manifest.game_schemas import SchemaError, schema_errors
from coworld_author.manifest.text import counted, dotted, printable
from coworld_author.report.record import Exhibit

_ERRORS_SHOWN = 5
# With fewer deals, one team can win them all by chance.
_DEALS_OF_A_TEAM_GAME = 6
_IDLE_KINDS = (Kind.SILENT, Kind.ABSENT, Kind.BAD_FILE)
_NO_IDLE_SEAT = Unchecked("The scores never changed, but no episode with an idle seat has scores to set beside them.")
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
    on=Together(Kind.ORDINARY, Kind.RESEEDED, *_IDLE_KINDS),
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
    played = [episode for episode in scored if episode not in idle]
    # Other rosters have other scores, whatever the seats do.
    peers = [episode for episode in scored if idle and len(episode.record.seats) == len(idle[0].record.seats)]
    ordinary = first_of(case, Kind.ORDINARY)
    if len({score for episode in scored for score in episode.scores or ()}) == 1:
        yield _constant_scores(case, scored, played, idle)
    elif len(peers) > len(idle) and _all_alike(peers):
        yield _constant_scores(case, peers, [episode for episode in peers if episode not in idle], idle)
    elif idle and ordinary and ordinary.scores:
        yield _idle_outcome(ordinary, idle, peers)
    elif _all_alike(scored):
        yield _NO_IDLE_SEAT
    else:
        yield Seen("The scores differ between seats or episodes. No episode with an idle seat has scores.")


def _constant_scores(case: Case, scored: list[Episode], played: list[Episode], idle: list[Episode]) -> Outcome:
    """Equal scores show something only if play was unequal."""
    if effort.seats_act_alike(played, case.profile):
        return Unchecked(
            "The scores never changed, but the fixture's players all send the same messages in every episode. Seat a "
            "player that tries to win."
        )
    if not idle and not effort.seats_act_unlike(played, case.profile):
        return _NO_IDLE_SEAT
    if effort.has_a_team(scored[0].scores or []) and effort.deals(scored) < _DEALS_OF_A_TEAM_GAME:
        return Unchecked("The same team won each time, but too few seeds were played to rule out chance.")
    message = (
        f"The scores were the same in every episode, {'with an idle seat too' if idle else 'though play differed'}."
    )
    return warn(message, episode=scored[0].name, exhibits=[_table(scored)])


def _idle_outcome(ordinary: Episode, idle: list[Episode], peers: list[Episode]) -> Outcome:
    usual = ordinary.scores or []
    if not all(effort.idling_pays(episode, usual, peers) for episode in idle):
        if any(episode.scores != usual for episode in idle):
            return Seen("With the same config and one seat idle, the scores changed, and that seat gained nothing.")
        return Seen("The scores differ between seeds, and an idle seat did not win.")
    if effort.game_plays_for_seats(ordinary):
        if any(episode.scores != usual for episode in idle):
            return Seen("The game plays for its seats. With the same config and one seat idle, the scores changed.")
        return Unchecked("The game plays for its seats, so an idle seat may do as well as a baseline.")
    if effort.is_win_or_lose(peers) or any(effort.shares_with_a_team(episode) for episode in idle):
        return Unchecked("An idle seat won, but on one seed that can be luck, or the work of its team.")
    message = "A seat that never acted did as well as the baselines, every time."
    return warn(message, episode=idle[0].name, exhibits=[_table([ordinary, *idle])])


def _all_alike(episodes: list[Episode]) -> bool:
    return len({tuple(episode.scores or ()) for episode in episodes}) == 1


def _table(episodes: list[Episode]) -> Exhibit:
    rows = (f"{item.name:<20} {', '.join(f'{score:g}' for score in item.scores or ())}" for item in episodes[:8])
    return Exhibit(label="Scores by seat", text="\n".join(rows))
