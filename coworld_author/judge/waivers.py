"""Applies the waivers in a project's settings, and finds those that no longer waive anything."""

from collections.abc import Iterable

from coworld_author.judge.declaration import Case, Check, Outcome, Seen, Spoiled, Unchecked, Waived
from coworld_author.judge.registry import checks_for
from coworld_author.manifest.settings import Waiver
from coworld_author.report.record import Finding

WAIVERS = "manifest.waivers"


class WaiverBook:
    """One case's waivers, and what became of each."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self._tried: set[int] = set()
        self._kept: set[int] = set()

    def apply(self, judged: Check, outcomes: Iterable[Outcome]) -> list[Outcome | Waived]:
        found = list(outcomes)
        own = {
            index: waiver
            for index, waiver in enumerate(self._case.settings.waivers)
            if waiver.check in (judged.id, judged.family) and judged.id != WAIVERS
        }
        if own and any(isinstance(outcome, Seen | Finding) for outcome in found) and self._saw_everything(judged):
            self._tried |= {index for index, waiver in own.items() if waiver.check == judged.id}
        applied = [self._waive(outcome, own) for outcome in found]
        if any(isinstance(outcome, Unchecked) for outcome in applied):
            self._kept |= own.keys()
        return applied

    def _waive(self, outcome: Outcome, own: dict[int, Waiver]) -> Outcome | Waived:
        if isinstance(outcome, Spoiled) or not isinstance(outcome, Finding | Unchecked):
            return outcome
        finding = outcome if isinstance(outcome, Finding) else None
        text = outcome.message if isinstance(outcome, Finding) else outcome.reason
        episode = finding.scenario if finding else None
        matching = [
            index
            for index, waiver in own.items()
            if waiver.episode in (None, episode) and (waiver.contains or "") in text
        ]
        self._kept.update(matching)
        return Waived(own[matching[0]].reason, finding) if matching else outcome

    def _saw_everything(self, judged: Check) -> bool:
        """A finding about play may come from any episode, so only a whole run shows that it is gone."""
        evidence = self._case.evidence
        if judged.family == "manifest" or evidence is None:
            return True
        covered = {kind for episode in evidence.episodes for kind in episode.record.kinds}
        covered |= {kind for unplayed in evidence.run.unplayed if not unplayed.applies for kind in unplayed.kinds}
        return all(covered.issuperset(check.on.expected(self._case)) for check in checks_for("certify") if check.on)

    def stale(self) -> tuple[int, ...]:
        return tuple(sorted(self._tried - self._kept))
