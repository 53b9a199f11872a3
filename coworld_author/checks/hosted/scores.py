"""The scores that the platform recorded, which are what a league rates."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from coworld_author.analysis.scores.effort import seeds_to_rule_out_luck
from coworld_author.checks.hosted.common import EPISODES, NO_RESULTS, SEATS_TIME_OUT, hosted_check, unread
from coworld_author.evidence.episode import RESULTS, Episode
from coworld_author.evidence.hosted_record import Gap, hosted_side, row_of
from coworld_author.evidence.hosted_shapes import RowScores
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Unchecked, fail, warn
from coworld_author.judge.played import EveryEpisode, Together, episodes_of
from coworld_author.manifest.seats import declared
from coworld_author.manifest.text import counted
from coworld_author.report.record import Exhibit

_SHOWN = 5
_THE_PLATFORMS = (
    "The game's results have a score for each seat, so the fault is in the platform's record, which a league rates "
    "by. Tell Softmax, with the episode's id."
)


@hosted_check(
    "hosted.scores",
    "The platform recorded each seat's score as the game wrote it",
    why="An episode can complete with no scores, and a league rates players from the platform's record, not the file.",
    fix="Write `scores` as one number per seat, in slot order. If the results are right, tell Softmax.",
    on=EveryEpisode(*EPISODES),
)
def scores(case: Case, episode: Episode) -> Iterator[Outcome]:
    if episode.record.ending != Ending.FINISHED:
        return
    side = hosted_side(episode)
    gap, recorded = side.gaps.get(RESULTS), side.row.read(RowScores)
    if isinstance(recorded, Gap):
        yield unread("The recorded scores", recorded.detail)
    elif not episode.record.seats:
        yield Unchecked("The platform does not say who played an episode.")
    elif gap is None and episode.scores is None:
        is_an_object = episode.results and isinstance(episode.results.value, dict)
        yield Blocked("results.scores" if is_an_object else "results.schema")
    elif not side.has_scores:
        if gap and gap.is_passing:
            yield unread("The results", gap.cause)
        elif side.may_grow:
            yield Unchecked("The platform has not recorded an episode's scores yet; run this again in a few minutes.")
        else:
            remedy = NO_RESULTS if gap else _THE_PLATFORMS
            yield fail("An episode completed with no scores.", remedy, episode=episode.name)
    elif recorded.participant_scores and _by_seat(episode) is None:
        exhibit = Exhibit(label="participant_scores", text=str(side.row.value["participant_scores"])[:600])
        message = "The platform did not record one score for each seat."
        yield fail(message, "" if gap else _THE_PLATFORMS, episode=episode.name, exhibits=[exhibit])
    elif gap:
        yield unread("The results, to compare the recorded scores with,", gap.cause)
    else:
        yield _compared(episode, recorded)


def _by_seat(episode: Episode) -> list[float] | None:
    """The row's scores in slot order, if it has one for each seat."""
    recorded = hosted_side(episode).row.read(RowScores)
    listed = sorted(() if isinstance(recorded, Gap) else recorded.participant_scores or (), key=lambda s: s.position)
    values = [seat.score for seat in listed if seat.score is not None and math.isfinite(seat.score)]
    whole = [seat.position for seat in listed] == list(range(len(episode.record.seats))) and len(values) == len(listed)
    return values if whole and values else None


def _compared(episode: Episode, recorded: RowScores) -> Outcome:
    written, by_seat = episode.scores or [], _by_seat(episode)
    known = dict(enumerate(by_seat)) if by_seat else _of_lone_policies(episode, recorded)
    if all(
        score is not None and math.isclose(score, written[slot], rel_tol=1e-6, abs_tol=1e-9)
        for slot, score in known.items()
    ):
        if len(known) == len(written):
            return Seen()
        return Unchecked(
            "The platform gave one score for a policy with several seats, which cannot be compared by slot."
        )
    reordered = by_seat is not None and sorted(by_seat) == sorted(written)
    table = f"results:  {_row(written)}\nrecorded: {_row([known.get(slot) for slot in range(len(written))])}"
    message = f"The recorded scores {'are in another order than' if reordered else 'differ from'} the results."
    return fail(message, _THE_PLATFORMS, episode=episode.name, exhibits=[Exhibit(label="By slot", text=table)])


def _of_lone_policies(episode: Episode, recorded: RowScores) -> dict[int, float | None]:
    """`scores` has one entry per policy, so it tells a seat's score only for a policy that sat once."""
    row = row_of(episode)
    seats = Counter(participant.policy_version_id for participant in row.participants)
    by_policy = {entry.policy_version_id: entry.score for entry in recorded.scores or ()}
    return {
        seat.position: by_policy.get(seat.policy_version_id)
        for seat in row.participants
        if seat.policy_version_id and seats[seat.policy_version_id] == 1
    }


def _row(values: Sequence[float | None]) -> str:
    return ", ".join("?" if value is None else f"{value:.9g}" for value in values)


@hosted_check(
    "hosted.score-spread",
    "Scores are not all identical or minimal",
    why="Seats that never get to act still end with scores: the same ones, or the lowest, in every episode.",
    fix=SEATS_TIME_OUT,
    on=Together(*EPISODES),
    compares=True,
)
def score_spread(case: Case) -> Iterator[Outcome]:
    episodes, gaps = episodes_of(case)
    # Episodes of one seed are meant to be alike, so they count once.
    games = {
        (e.record.request, e.record.seed) if Kind.SEEDED in e.record.kinds else e.name: e
        for e in reversed(episodes)
        if e.scores or _by_seat(e)
    }
    tables = [episode.scores or _by_seat(episode) or [] for episode in reversed(games.values())]
    if not tables:
        yield from gaps[:1] or [Unchecked("No episode has scores.")]
        return
    exhibit = Exhibit(label="Scores by episode", text="\n".join(map(_row, tables[:_SHOWN])))
    values = {score for table in tables for score in table}
    schema = case.source.manifest.game.results_schema if case.source.manifest else {}
    floor = declared(schema, "properties", "scores", "items", "minimum") or 0
    stuck = [slot for slot in range(min(map(len, tables))) if all(table[slot] == floor for table in tables)]
    if len(values) == 1 and len(tables) == 1 and values != {floor}:
        yield Unchecked("One episode, with equal scores, does not show whether scores can differ.")
    elif len(values) == 1:
        yield warn(f"Every score is {values.pop():g}.", exhibits=[exhibit])
    elif sum(Kind.UNSEEDED in e.record.kinds for e in games.values()) > 2 and len(set(map(tuple, tables))) == 1:
        if len(values) == 2 and min(values) <= 0 and len(tables) < seeds_to_rule_out_luck(tables[0]):
            yield Unchecked("The same seats won every episode, but too few were played to rule out chance.")
        else:
            yield warn("Every episode ended with the same scores.", exhibits=[exhibit])
    # In a game that pays only the winner, a seat can well lose every episode.
    elif stuck and len(tables) > 2 and min(values) == floor and len(values) > 3:
        yield warn(
            f"Seat {', '.join(map(str, stuck))} scored {floor:g} in every episode.", slot=stuck[0], exhibits=[exhibit]
        )
    else:
        yield Seen(
            f"Scores range from {min(values):g} to {max(values):g} over {counted(len(tables), 'different episode')}."
        )
