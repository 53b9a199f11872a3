"""The figures of a study, for the report and for a terminal."""

import json
from collections.abc import Iterator
from pathlib import Path

from click import style

from coworld_author.analysis.balance.rates import Mean, Rate
from coworld_author.analysis.balance.ratings import ratings_of
from coworld_author.analysis.balance.study import ERROR_RATE, Study
from coworld_author.analysis.balance.table import Table
from coworld_author.analysis.balance.teams import known_sides, shape_of
from coworld_author.evidence.study import STUDY_ROWS
from coworld_author.manifest.text import counted
from coworld_author.report.balance_record import BalanceSummary, Estimate, OddEpisode, Pairing, PlayerRating, Roster
from coworld_author.report.record import Cause, CheckResult, Report, Status
from coworld_author.report.standings import figure_text
from coworld_author.report.terminal import table_lines, wrapped
from coworld_author.report.untrusted import one_line

QUESTIONS = {
    "balance.skill": "Does better play score better?",
    "balance.idle": "Does idling or leaving pay?",
    "balance.seats": "Does a seat have an edge?",
    "balance.sides": "Can every side win?",
    "balance.teams": "Who plays with whom?",
}


def summary_of_study(study: Study) -> BalanceSummary:
    record, shape = study.record, shape_of(study, study.main_table)
    tables = [table for table in study.tables if table.scored_deals]
    duels = [duel for duel in study.duels if duel.scored_deals]
    own = [duel for duel in duels if duel.match.host == record.baseline]
    baseline = max([*(duel.host_score for duel in own), study.main_table.mean_score], key=lambda mean: mean.count)
    players = {record.baseline: baseline, **{duel.match.guest_name: duel.guest_score for duel in own}}
    return BalanceSummary(
        variant=record.variant,
        baseline=record.baseline,
        episodes=study.episodes,
        headless_episodes=sum(tally.episodes for tally in study.tallies.values() if tally.match.headless),
        error_rate=ERROR_RATE,
        shape=shape.kind if shape else None,
        teams=[list(team) for team in shape.teams] if shape else [],
        ladder=shape.ladder() if shape else None,
        scores_by_player=sorted(_means(players), key=lambda estimate: -estimate.value),
        scores_by_roster=_means({counted(table.match.seats, "seat"): table.mean_score for table in tables}),
        rosters=[_roster(table, known_sides(study, table)) for table in tables],
        pairings=[
            Pairing(
                player=duel.match.guest_name,
                rival=duel.match.host,
                episodes=duel.episodes,
                better=_share(duel.match.guest_name, duel.rate, duel.risk),
                episodes_to_tell=duel.episodes_to_tell(),
            )
            for duel in duels
        ],
        ratings=[
            PlayerRating(name=name, rating=rating.shown, mu=rating.mu, sigma=rating.sigma, history=rating.history)
            for name, rating in ({} if study.is_cooperative or record.seats == 1 else ratings_of(study)).items()
        ],
        oddest=[
            OddEpisode(name=row.episode, why=odd.why, seed=row.seed, players=row.players, scores=row.scores)
            for odd in study.oddest()
            if (row := odd.row)
        ],
    )


def _roster(table: Table, sides: dict[str, Rate]) -> Roster:
    seats = [f"seat {slot}" for slot in range(table.match.seats)]
    wins = zip(seats, table.against_all, strict=True)
    return Roster(
        seats=table.match.seats,
        episodes=table.scored_deals,
        draws=_share("draws", table.draws, table.side_risk),
        scores_by_seat=_means(dict(zip(seats, table.seat_scores, strict=True))),
        wins_by_seat=[_share(seat, rate, table.seat_risk) for seat, rate in wins if rate.weight],
        scores_by_role=_means(dict(sorted(table.role_scores.items()))) if table.has_roles and table.gives_roles else [],
        wins_by_side=[_share(name, rate, table.side_risk) for name, rate in sides.items()],
    )


def _means(means: dict[str, Mean]) -> list[Estimate]:
    return [
        Estimate(name=name, value=mean.value, low=mean.value - mean.margin, high=mean.value + mean.margin)
        for name, mean in means.items()
        if mean.count
    ]


def _share(name: str, rate: Rate, risk: float) -> Estimate:
    low, high = rate.interval(risk)
    return Estimate(name=name, value=rate.share, low=low, high=high)


def answers(report: Report) -> Iterator[tuple[str, CheckResult]]:
    """Each question that was asked, with the check that answers it."""
    asked = (result for result in report.checks if result.id in QUESTIONS and result.cause != Cause.NOT_SELECTED)
    by_id = {result.id: result for result in asked}
    return ((question, by_id[check_id]) for check_id, question in QUESTIONS.items() if check_id in by_id)


def method_text(summary: BalanceSummary) -> str:
    headless = f", {summary.headless_episodes:,} of them headless" if summary.headless_episodes else ""
    return (
        f"{counted(summary.episodes, 'episode')} of variant {summary.variant}{headless}. A comparison is of two "
        "players in one seat under one seed, and a tie counts half. Intervals are in brackets. "
        f"A fair game gets a warning in at most {summary.error_rate:.0%} of studies."
    )


def balance_lines(report: Report) -> Iterator[str]:
    """Warnings and open questions are printed as for any check, so this adds what was seen."""
    if (summary := report.balance) is None or not summary.episodes:
        return
    for question, result in answers(report):
        yield f"{style(question, bold=True)}  {result.id}: {result.status}"
        for note in [result.reason or ""] if result.status == Status.SKIP else result.notes:
            yield from wrapped(note, "  - ", "    ")
    if summary.ladder:
        yield ""
        yield style("The ladder settings that fit:", bold=True)
        yield from (f'  "{part}": {json.dumps(settings)}' for part, settings in summary.ladder.items())
    yield ""
    yield from _players(summary)
    yield from wrapped(method_text(summary), "", "")
    if report.output_dir:
        yield one_line(f"One row for each: {Path(report.output_dir, STUDY_ROWS)}")


def _players(summary: BalanceSummary) -> Iterator[str]:
    ratings = {each.name: each.rating for each in summary.ratings}
    scale = max((abs(each.value) for each in summary.scores_by_player), default=0)
    rows = [
        (
            one_line(each.name),
            figure_text(each.value, scale),
            figure_text(each.high - each.value, scale),
            f"{ratings[each.name]:z.1f}" if each.name in ratings else "-",
        )
        for each in summary.scores_by_player
    ]
    if rows:
        yield from table_lines([[("Player", "mean score", "±", "OpenSkill"), *rows]])
