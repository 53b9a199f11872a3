"""Whether the study's episodes can be trusted: they ended with scores, and the headless mode is the real game."""

from collections import Counter
from collections.abc import Iterator

from coworld_author.analysis.balance.study import Study
from coworld_author.analysis.causes import ending_exhibits
from coworld_author.checks.balance.common import balance_check, on_the_study
from coworld_author.evidence.study import Comparison
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Skip, Unchecked, warn
from coworld_author.manifest.text import counted
from coworld_author.report.record import Exhibit

_CAUSES_NAMED = 5


@balance_check(
    "balance.episodes",
    "The study's episodes end with scores",
    why="An episode with no scores is left out of every figure. `balance` tries far more seeds than `certify` does, "
    "so it can meet a rare fault.",
    fix="Read that episode's logs, and mend the cause. If it was only slow, lower --jobs or raise --timeout-seconds.",
)
@on_the_study
def episodes(case: Case, study: Study) -> Iterator[Outcome]:
    assert case.evidence
    kept = {episode.name: episode for episode in case.evidence.episodes if not episode.scores}
    tallies = list(study.tallies.values())
    causes = sum((tally.problems for tally in tallies), Counter[str]())
    for cause, count in causes.most_common(_CAUSES_NAMED):
        row = next(tally.oddest[cause].row for tally in tallies if cause in tally.problems)
        row = next((odd.row for odd in study.oddest() if odd.why == cause), row)
        seed = "" if row.seed is None else f", under seed {row.seed}"
        yield warn(
            f"In {count:,} of {counted(study.episodes, 'episode')}, {cause}.\n"
            f"One is {row.episode}{seed}, with {', '.join(dict.fromkeys(row.players))} at "
            f"{counted(len(row.players), 'seat')}.",
            episode=row.episode if row.episode in kept else None,
            exhibits=ending_exhibits(kept[row.episode]) if row.episode in kept else (),
        )
    yield Seen() if study.episodes else Unchecked("No episode ended in time. Raise --budget-seconds.")


@balance_check(
    "balance.headless",
    "The headless mode plays the server's game",
    why="The headless mode plays the rules with no server, and stands in for it in thousands of episodes. A few seeds "
    "are played by both, and where they disagree `balance` uses the server alone.",
    fix="Make an episode depend only on its seed and its moves, in both. State that a player keeps outside its own "
    "module is shared between seats in the generated headless mode.",
)
@on_the_study
def headless(case: Case, study: Study) -> Iterator[Outcome]:
    record = study.record
    if not record.headless:
        yield Skip("No headless mode was used.")
        return
    differing = [each for each in record.comparisons if not each.agrees]
    unrepeatable = not all(each.repeats for each in differing)
    if record.borrows_headless and not any(match.headless for match in record.matches):
        yield Skip("The game has no headless mode, and today's did not fit it. `coworld-author upgrade` adds one.")
        return
    for each in differing:
        if each.server[0] is None:
            yield Blocked("balance.episodes")
        elif each.problem:
            message = f"The headless mode could not play {each.player}, so the server did: {each.problem}."
            # A second player may well be a program of its own, and costs only its own matches their speed.
            yield warn(message, episode=each.episode) if each.player == record.baseline else Seen(message)
        elif unrepeatable:
            yield Unchecked(
                "The server's own scores differ from one play of a seed to the next, so the headless mode was used "
                "unconfirmed. Draw all chance from the seed, in the players too, or pass --no-headless."
            )
        else:
            message = f"The headless mode and the server give different scores with {each.player}, so only the server"
            yield warn(f"{message} was used.", episode=each.episode, exhibits=[_side_by_side(each)])
    if record.comparisons and not differing:
        yield Seen(f"The server gave the same scores as the headless mode in {len(record.comparisons)} episodes.")


def _side_by_side(comparison: Comparison) -> Exhibit:
    return Exhibit(label="Scores", text=f"headless  {comparison.headless}\nserver    {comparison.server[0]}")
