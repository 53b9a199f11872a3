"""Tries a headless mode against the real server before the study relies on it."""

import asyncio
from collections.abc import Collection

from coworld_author.commands.balancing.journal import Journal
from coworld_author.commands.balancing.stage import Stage
from coworld_author.commands.interruption import all_of
from coworld_author.evidence.study import Comparison, Handicap, Match
from coworld_author.harness.scenario import core_count

# Scores that are only a win or a loss can repeat by chance.
_PLAYS_AFTER_A_DIFFERENCE = 4
_DIFFERENCES_PURSUED = 2
_IDLE_DEALS = 3


async def try_headless(stage: Stage, journal: Journal, bundled: Collection[str], jobs: int | None) -> None:
    """Note the comparisons in the study's record, and mark the matches that the headless mode may play."""
    record, room = stage.record, asyncio.Semaphore(jobs or core_count())

    async def compare(match: Match, index: int) -> Comparison:
        async with room:
            (headless,) = await stage.play_headless(match, [index])
            played = await stage.play_on_the_server(match, index)
        journal.keep(played)
        return Comparison(
            episode=played.row.episode,
            player=match.guest or match.host,
            headless=headless.row.scores,
            problem=headless.row.problem,
            server=[played.row.scores],
        )

    async def play_again(comparison: Comparison, match: Match, index: int) -> None:
        async with room:
            played = await stage.play_on_the_server(match, index)
        comparison.server.append(played.row.scores)
        played.discard()

    trials = [(match.model_copy(update={"headless": True}), index) for match, index in _trials(stage, bundled)]
    trials += await _idling_in_doubt(stage)
    record.comparisons = await all_of(compare(*trial) for trial in trials)
    differing = [(each, *trial) for each, trial in zip(record.comparisons, trials, strict=True) if not each.agrees]
    pursued = [entry for entry in differing if entry[0].headless and entry[0].server[0]][:_DIFFERENCES_PURSUED]
    await all_of(play_again(*entry) for entry in pursued * _PLAYS_AFTER_A_DIFFERENCE)
    repeats = all(each.repeats for each in record.comparisons)
    doubted = {each.player for each, *_ in differing if repeats or not (each.headless and each.server[0])}
    for match in record.matches:
        match.headless = {match.host, match.guest or match.host} <= set(bundled) - doubted


def _trials(stage: Stage, bundled: Collection[str]) -> list[tuple[Match, int]]:
    """Two seeds at the main table, one at the smallest and the largest, and one for each other bundled player."""
    record = stage.record
    tables = [match for match in record.matches if not match.guest]
    main = next(match for match in tables if match.seats == record.seats)
    ends = {match.name: match for match in (tables[0], tables[-1]) if match is not main}
    rivals = [m for m in record.matches if m.host == record.baseline and m.guest in bundled and not m.handicap]
    return [(main, 0), (main, 1), *((match, 0) for match in ends.values()), *((match, 1) for match in rivals)]


async def _idling_in_doubt(stage: Stage) -> list[tuple[Match, int]]:
    """An idle seat is slow on the server, so it is compared only if the headless mode seems to ignore its idling."""
    idle = next(match for match in stage.record.matches if match.handicap == Handicap.IDLE)
    idle, size = idle.model_copy(update={"headless": True}), idle.per_deal
    scores = [played.row.scores for played in await stage.play_headless(idle, range(_IDLE_DEALS * size))]
    is_unmoved = all(each and each == scores[index - index % size] for index, each in enumerate(scores))
    return [(idle, 1)] if is_unmoved else []
