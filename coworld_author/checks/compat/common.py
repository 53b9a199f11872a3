"""What the checks of this family share."""

from functools import partial

from coworld_author.analysis.compat.comparison import Comparison
from coworld_author.evidence.previous import PreviousRecord
from coworld_author.evidence.terms import Need
from coworld_author.judge.declaration import Case, Skip, Unchecked, check
from coworld_author.judge.played import once_per_case


def without_previous(case: Case) -> Skip | None:
    return None if case.run and case.run.previous else Skip("It compares two versions; give --against.")


compat_check = partial(check, needs={Need.PREVIOUS}, unless=without_previous, compares=True)


def previous_of(case: Case) -> PreviousRecord:
    assert case.evidence and case.evidence.run.previous
    return case.evidence.run.previous


@once_per_case
def comparison_of(case: Case) -> Comparison | Unchecked:
    assert case.evidence
    run, previous = case.evidence.run, previous_of(case)
    if previous.not_compared or not previous.tables:
        return Unchecked(previous.not_compared or run.not_played or run.obstacle or "The two versions were not played.")
    if errors := [entry.reason for entry in run.unplayed if entry.name == "compat.error"]:
        return Unchecked(errors[0])
    return Comparison(previous, case.evidence.compared, case.profile)
