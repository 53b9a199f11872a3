"""Applies the waivers in a project's settings, and reports those that no longer waive anything."""

from collections.abc import Iterable, Iterator

from coworld_author.evidence.terms import Kind
from coworld_author.judge.declaration import Case, Check, Outcome, Seen, Skip, Unchecked, Waived, check, warn
from coworld_author.manifest.settings import Waiver
from coworld_author.report.record import Finding

WAIVERS = "manifest.waivers"
# Every whole certification plays these.
_WHOLE_RUN = {Kind.SMOKE, Kind.DOORS, Kind.LEAGUE, Kind.ROSTER, Kind.OUTAGE}


@check(
    WAIVERS,
    "Every waiver is still needed",
    why="A waiver that outlives its finding would hide the fault if it came back.",
    fix="Delete the waiver.",
    commands=("validate", "quick", "certify"),
)
def waivers(case: Case) -> Iterator[Outcome]:
    """Which are stale is known only once the other checks have run; `WaiverBook.stale` adds those."""
    yield Seen() if case.settings.waivers else Skip("The project has no waiver.")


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
        if any(isinstance(outcome, Seen | Finding) for outcome in found) and self._saw_everything(judged):
            self._tried |= {index for index, waiver in own.items() if waiver.check == judged.id}
        applied = [self._waive(outcome, own) for outcome in found]
        if any(isinstance(outcome, Unchecked) for outcome in applied):
            self._kept |= own.keys()
        return applied

    def _waive(self, outcome: Outcome, own: dict[int, Waiver]) -> Outcome | Waived:
        if not isinstance(outcome, Finding | Unchecked):
            return outcome
        finding = outcome if isinstance(outcome, Finding) else None
        text = outcome.message if isinstance(outcome, Finding) else outcome.reason
        episode = finding.episode.partition(".attempt-")[0] if finding and finding.episode else None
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
        played = {kind for episode in evidence.episodes for kind in episode.record.kinds} if evidence else set()
        return judged.family == "manifest" or played >= _WHOLE_RUN

    def stale(self) -> Iterator[Finding]:
        for index in sorted(self._tried - self._kept):
            yield warn(
                f"The waiver for {self._case.settings.waivers[index].check} matched nothing.",
                location=self._case.settings_source.locate("waiver", index, "check"),
            )
