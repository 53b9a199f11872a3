"""Scores over a batch of episodes, by player and by seat."""

import math
import shlex
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from coworld_author.analysis.balance.rates import EVEN, Rate
from coworld_author.evidence.terms import Ending
from coworld_author.manifest.text import counted
from coworld_author.report.record import EpisodeSummary, Report, Standing
from coworld_author.report.terminal import table_lines
from coworld_author.report.untrusted import one_line

_Scores = dict[str, list[float]]
"""One episode's scores by name; a player may hold several seats."""

_RISK_EACH_WAY = 0.025
_HEADINGS = ("episodes", "mean", "± error", "deviation", "lowest", "highest")


def player_standings(episodes: Iterable[EpisodeSummary]) -> list[Standing]:
    """The best mean first."""
    return sorted(_standings(map(_by_player, _scored(episodes))), key=lambda standing: -standing.mean)


def seat_standings(episodes: Iterable[EpisodeSummary]) -> list[Standing]:
    return _standings(
        {f"seat {slot}": [score] for slot, score in enumerate(episode.scores or ())} for episode in _scored(episodes)
    )


def _scored(episodes: Iterable[EpisodeSummary]) -> list[EpisodeSummary]:
    return [e for e in episodes if e.scores and e.ending == Ending.FINISHED and ".attempt-" not in e.name]


def _by_player(episode: EpisodeSummary) -> _Scores:
    scores = defaultdict(list)
    for player, score in zip(episode.players, episode.scores or (), strict=True):
        scores[player].append(score)
    return scores


def _standings(episodes: Iterable[_Scores]) -> list[Standing]:
    samples = defaultdict(list)
    for episode in episodes:
        for name, scores in episode.items():
            samples[name].append(scores)
    return [_standing(name, scores) for name, scores in samples.items()]


def _standing(name: str, episodes: Sequence[Sequence[float]]) -> Standing:
    # The seats of one episode depend on each other, so an episode is one sample however many of them a player holds.
    means = [statistics.mean(scores) for scores in episodes]
    try:
        deviation = statistics.stdev(means)
    except (statistics.StatisticsError, OverflowError):  # One episode, or scores near the largest float.
        deviation = None
    return Standing(
        name=name,
        episodes=len(means),
        mean=statistics.mean(means),
        deviation=deviation,
        standard_error=None if deviation is None else deviation / math.sqrt(len(means)),
        lowest=min(map(min, episodes)),
        highest=max(map(max, episodes)),
    )


def standings_lines(report: Report) -> Iterator[str]:
    if not report.by_player:
        return
    tables = {"Player": report.by_player, "Seat": report.by_seat}
    scale = _scale(report)
    rows = [[(title, *_HEADINGS), *(_cells(row, scale) for row in table)] for title, table in tables.items()]
    yield from table_lines(rows)
    yield from standings_remarks(report)
    if report.output_dir:
        folder = Path(report.output_dir, "episodes", _scored(report.episodes)[0].name)
        more = f", and {len(report.episodes) - 1} more beside it" if len(report.episodes) > 1 else ""
        yield one_line(f"Results, replay and logs: {folder}{more}")
        if manifest := report.provenance.get("manifest"):
            yield one_line(f"Watch: {shlex.join(['coworld-author', 'replay', manifest, str(folder / 'replay')])}")


def _scale(report: Report) -> float:
    return max(max(abs(standing.lowest), abs(standing.highest)) for standing in report.by_player)


def _cells(standing: Standing, scale: float) -> tuple[str, ...]:
    figures = (standing.mean, standing.standard_error, standing.deviation, standing.lowest, standing.highest)
    return (one_line(standing.name), str(standing.episodes), *(figure_text(figure, scale) for figure in figures))


def figure_text(value: float | None, scale: float | None = None) -> str:
    """With `scale`, the largest figure beside it, every figure gets the same number of decimals."""
    if value is None:
        return "-"
    if scale is None or not 1e-3 <= scale < 1e12:
        return f"{value:z.0f}" if 1000 <= abs(value) < 1e12 else f"{value:z.4g}"
    return f"{value:z.{max(0, 3 - math.floor(math.log10(scale)))}f}"


def standings_remarks(report: Report) -> Iterator[str]:
    """What the tables alone would hide, in sentences."""
    scored = _scored(report.episodes)
    if unscored := sum(".attempt-" not in episode.name for episode in report.episodes) - len(scored):
        yield f"Left out for having no scores: {unscored} of {unscored + len(scored)} episodes."
    if len(report.by_player) < 2 or len(scored) < 2:
        return
    first, second = (standing.name for standing in report.by_player[:2])
    gaps = [statistics.mean(scores[first]) - statistics.mean(scores[second]) for scores in map(_by_player, scored)]
    if all(abs(gap) < 1e307 for gap in gaps):
        lead = _standing("", [[gap] for gap in gaps])
        figures = " ± ".join(figure_text(figure, _scale(report)) for figure in (lead.mean, lead.standard_error))
        yield one_line(f"{first} minus {second}, episode by episode: {figures}.")
    yield one_line(_who_won(first, second, gaps))
    if len({tuple(episode.players) for episode in scored}) == 1:
        yield "Nobody changed seats, so a good seat looks like a good player; --rotate tells them apart."


def _who_won(first: str, second: str, gaps: Sequence[float]) -> str:
    wins = Rate()
    for gap in gaps:
        wins.add(gap > 0, gap != 0)
    if not wins.weight:
        return f"{first} and {second} tied in every episode."
    winner, loser, won = (first, second, wins.won) if wins.share >= EVEN else (second, first, wins.weight - wins.won)
    tally = f"scored more in {won:.0f} of the {counted(int(wins.weight), 'episode')} that they did not tie"
    if not (more := wins.until_beyond(0, _RISK_EACH_WAY)):
        return f"{winner} beat {loser}: it {tally}, which luck does less than 1 time in 20."
    ahead = "" if more == math.inf else f" At this rate, about {more:,.0f} more would tell."
    return f"Too close to call: {winner} {tally}.{ahead}"
