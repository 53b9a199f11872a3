"""Works out from our checks what the official `coworld certify` would say."""

from collections.abc import Sequence
from typing import Literal

from coworld_author.checks.engine import NOT_SELECTED
from coworld_author.report.record import CheckResult, OfficialStep, Status

STEPS = (
    "matriculate",
    "source-resolves",
    "images-reachable",
    "fixture-conforms",
    "smoke-episode",
    "results-conform",
    "replay-present",
    "replay-loadable",
    "players-run",
    "supporting-roles",
)

_NEVER_FAILS = "source-resolves"
# A step that has no check of its own for every game still needs the episode.
_ALSO_NEEDS = {"players-run": "contract.finishes"}


def official_steps(results: Sequence[CheckResult]) -> list[OfficialStep]:
    steps = []
    for step in STEPS:
        own = [result for result in results if result.official_step == step]
        needed = [result for result in results if result.id == _ALSO_NEEDS.get(step)]
        status: Literal["pass", "fail", "unchecked"] = "pass"
        if any(finding.official_refuses for result in own for finding in (*result.findings, *result.waived)):
            status = "fail"
        elif step != _NEVER_FAILS and (any(map(_is_open, own + needed)) or any(r.findings or r.waived for r in needed)):
            status = "unchecked"
        steps.append(OfficialStep(id=step, status=status, checks=[result.id for result in own]))
    return steps


def _is_open(result: CheckResult) -> bool:
    waived_a_gap = result.status == Status.WAIVED and not result.waived
    return result.status == Status.UNCHECKED or waived_a_gap or result.reason == NOT_SELECTED
