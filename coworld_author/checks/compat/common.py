"""What the checks of this family share."""

from coworld_author.analysis.compat.comparison import Comparison
from coworld_author.evidence.previous import PreviousRecord
from coworld_author.judge.declaration import Case, Skip, Unchecked
from coworld_author.judge.played import once_per_case


def without_previous(case: Case) -> Skip | None:
    is_given = case.evidence is not None and case.evidence.run.previous is not None
    return None if is_given else Skip("It compares two versions; give --against.")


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
