"""What earlier rounds found: which checks to judge first, and what has changed since."""

from collections.abc import Mapping
from typing import Any

from coworld_author.judge.declaration import DECLARED, Command
from coworld_author.judge.registry import Selection
from coworld_author.manifest.text import some_of
from coworld_author.report.record import CheckResult, Report, Status


class History:
    def __init__(self) -> None:
        self._open: dict[str, CheckResult] = {}
        """What has failed or warned. A check stays here while it cannot be judged: that does not fix it."""
        self._has_verdict = False

    def first(self, options: Mapping[str, Any]) -> dict[str, Any] | None:
        """The options of a run that judges only the last failures; None if it would be no quicker than the whole."""
        failing = {Status.FAIL, Status.WARN} if options.get("strict") else {Status.FAIL}
        failed = [result for result in self._open.values() if result.status in failing]
        if not failed:
            return None
        command: Command = "quick" if options.get("quick") else "certify"
        narrow, whole = (
            Selection([r.id for r in failed]),
            Selection(options.get("select", ()), options.get("ignore", ())),
        )
        scenarios = [] if command == "quick" else _scenarios_that_show(failed)
        if not scenarios and narrow.wanted(command) == whole.wanted(command):
            return None
        asked = options.get("scenarios", ()) if narrow.wanted(command).kinds else ()
        return {**options, "select": narrow.select, "scenarios": scenarios or asked, "explore_seconds": None}

    def early_news(self, report: Report, checks: list[str]) -> list[str]:
        """About a run of `first`. It is no verdict, and changes nothing here."""
        groups: dict[str, list[str]] = {}
        for result in map(report.check, checks):
            if _complains(result) and result.status in (Status.FAIL, self._open[result.id].status):
                groups[f"Still {_verb(result)} {result.id}"] = [result.findings[0].message.partition("\n")[0]]
            elif result.status == Status.UNCHECKED:
                groups.setdefault("Could not be judged alone", []).append(result.id)
            else:
                groups.setdefault("No longer failing", []).append(result.id)
        return _lines(groups)

    def take(self, report: Report) -> list[str]:
        """Remember a whole verdict, and say how it differs from those before."""
        groups: dict[str, list[str]] = {}
        for result in report.checks:
            before, heading = self._open.get(result.id), None
            if _complains(result):
                self._open[result.id] = result
                heading = f"{'Still' if before and before.status == result.status else 'Newly'} {_verb(result)}"
            elif before and result.status == Status.UNCHECKED:
                heading = "Not judged this time"
            elif self._open.pop(result.id, None):
                heading = {Status.PASS: "Fixed", Status.WAIVED: "Waived"}.get(result.status, "No longer applies")
            if heading:
                groups.setdefault(heading, []).append(result.id)
        is_first, self._has_verdict = not self._has_verdict, True
        return [] if is_first else _lines(groups) or ["Nothing newly fails or warns."]


def _scenarios_that_show(failed: list[CheckResult]) -> list[str]:
    """One for each finding, or none if a check needs all of its episodes."""
    names = []
    for result in failed:
        check = DECLARED[result.id]
        if check.kinds and (check.compares or not all(finding.scenario for finding in result.findings)):
            return []
        names += [finding.scenario for finding in result.findings if finding.scenario]
    return list(dict.fromkeys(names))


def _complains(result: CheckResult) -> bool:
    return result.status in (Status.FAIL, Status.WARN)


def _verb(result: CheckResult) -> str:
    return "failing" if result.status == Status.FAIL else "warning"


def _lines(groups: Mapping[str, list[str]]) -> list[str]:
    return [f"{heading}: {some_of(items)}" for heading, items in sorted(groups.items())]
