"""Finds why a run in which no reported check failed has still not done its job."""

from collections.abc import Sequence

from coworld_author.evidence.terms import Ending, Kind, Need
from coworld_author.judge.declaration import DECLARED, Case, Check
from coworld_author.report.record import Cause, CheckResult, Status

_MOST_REASONS = 3


def spoiled_judging(case: Case, results: Sequence[CheckResult]) -> str | None:
    """Damaged evidence and an error of our own, neither of which is the game's fault."""
    if case.evidence and (error := case.evidence.damage_error()):
        return f"{error.message} {error.remedy}"
    if broken := [result.id for result in results if result.cause == Cause.INTERNAL_ERROR]:
        return (
            f"coworld-author met an error of its own in {', '.join(broken)}. Report it with the output folder, and "
            "use --ignore until it is mended."
        )
    return None


def undone_work(case: Case, results: Sequence[CheckResult]) -> str | None:
    """The cause and the remedy, if the fixture was not seen to end, or none of what was asked was judged."""
    asked = [result for result in results if result.cause != Cause.NOT_SELECTED]
    if any(result.status == Status.FAIL for result in asked):
        return None
    if case.evidence and not case.evidence.run.hosted:
        from coworld_author.judge.unseen_ending import unseen_ending  # `validate` needs no reader of episodes.

        previous = case.evidence.run.previous
        if previous and previous.not_compared:
            return f"The two versions were not played side by side. {previous.not_compared}"
        unjudged = (result for result in asked if result.status != Status.SKIP and not _was_judged(result))
        left_open = any(_reads_play(case, DECLARED[result.id]) for result in unjudged)
        if unseen := unseen_ending(case.evidence, left_open=left_open):
            return unseen
        if not case.evidence.episodes:
            of_play = [result for result in asked if _reads_play(case, DECLARED[result.id])]
            if of_play and not any(map(_was_judged, of_play)):
                return f"No episode was played. {_why_unjudged(of_play)}"
    if any(map(_was_judged, asked)):
        return None
    left = [result for result in asked if result.status != Status.SKIP]
    if left and all(_is_beyond_this_machine(case, result) for result in left):
        return None
    return f"None of the selected checks was judged. {_why_unjudged(asked)}"


def _reads_play(case: Case, check: Check) -> bool:
    return check.on is not None and check.on.applies_to(case) and not check.unless(case)


def _was_judged(result: CheckResult) -> bool:
    return result.status in (Status.PASS, Status.WARN, Status.FAIL) or bool(result.waived)


def _is_beyond_this_machine(case: Case, result: CheckResult) -> bool:
    """A capability or a browser that it lacks, or the time for a long league variant."""
    if result.cause == Cause.NO_CAPABILITY:
        return True
    check, episodes = DECLARED[result.id], case.episodes
    if Need.BROWSER in check.needs:
        from coworld_author.evidence.browser import browser_record

        return any(record and not record.browser for record in map(browser_record, episodes))
    leagues = [episode.record for episode in episodes if Kind.LEAGUE in episode.record.kinds]
    return Kind.LEAGUE in check.kinds and any(r.ending == Ending.OUT_OF_TIME and r.seated_at for r in leagues)


def _why_unjudged(results: Sequence[CheckResult]) -> str:
    unchecked = [result for result in results if result.status == Status.UNCHECKED]
    first_with: dict[str | None, str] = {}
    for result in unchecked or results:
        first_with.setdefault(result.reason, result.id)
    reasons = [f"{check_id}: {reason}" for reason, check_id in first_with.items()]
    remedy = [] if unchecked else ["Choose other checks with --select, or the episodes that they need with --scenario."]
    return " ".join(reasons[:_MOST_REASONS] + remedy)
