"""What the balance checks share."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from coworld_author.analysis.balance.rates import Rate
from coworld_author.analysis.balance.study import Study, study_of
from coworld_author.analysis.balance.tally import Tally
from coworld_author.judge.declaration import Blocked, Case, Judge, Outcome, Unchecked, check
from coworld_author.judge.played import why_nothing
from coworld_author.manifest.text import counted

balance_check = partial(check, commands=("balance",), compares=True)


def on_the_study(judge: Callable[[Case, Study], Iterable[Outcome]]) -> Judge:
    def judged(case: Case) -> Iterator[Outcome]:
        study = study_of(case.evidence) if case.evidence else None
        yield from judge(case, study) if study else [why_nothing(case)]

    return judged


def percent(share: float) -> str:
    return f"{share:.0%}" if share in (0, 1) or 0.01 <= share <= 0.99 else f"{share:.1%}"


def with_interval(rate: Rate, risk: float) -> str:
    low, high = rate.interval(risk)
    return f"{percent(rate.share)} ({math.floor(100 * low)} to {math.ceil(100 * high)}%)"


def undecided(subject: str, tally: Tally, deals: float) -> Unchecked:
    """`subject` starts the sentence. `deals` is how many more it would take."""
    if tally.problems and not tally.scored_deals:
        return Blocked("balance.episodes")
    if not tally.scored_deals:
        return Unchecked(f"{subject}: no episodes ended in time to compare. Raise --budget-seconds.")
    more = (max(tally.deals, tally.fewest_deals) if deals == math.inf else deals) * tally.match.per_deal
    is_rough = deals == math.inf or tally.deals < tally.fewest_deals
    about = f"{'At least' if is_rough else 'About'} {float(f'{more:.2g}'):,.0f}"
    return Unchecked(f"{subject}: undecided after {counted(tally.episodes, 'episode')}. {about} more would tell.")
