"""A hosted report without what is private, for the formats that get published: CI's, and the release note.

Hosted logs and results are for their owner alone, and a replay's address can be a grant of access to it.
"""

import re

from coworld_author.report.record import ChecklistItem, CheckResult, Finding, Report

_ADDRESS = re.compile(r"\w+://\S+|\S+\?\w\S*")
_LEFT_OUT = "The details are private; run `verify` on your own machine to see them."


def publishable(report: Report) -> Report:
    """Any other command's report is of local play, and is returned as it is."""
    if report.command not in ("verify", "release"):
        return report
    private = _private_texts(report)
    public = report.model_copy(deep=True)
    public.obstacle = report.obstacle and without_addresses(report.obstacle)
    for result in public.checks:
        result.reason = result.reason and without_addresses(result.reason)
        result.notes = [private.get(note) or without_addresses(note) for note in result.notes]
        for finding in _hosted_findings(report, result):
            _clear(finding, private)
    for item in public.checklist:
        _clear_item(item, private)
    return public


def _hosted_findings(report: Report, result: CheckResult) -> list[Finding]:
    return [finding for finding in (*result.findings, *result.waived) if finding.hosted or report.command == "verify"]


def _private_texts(report: Report) -> dict[str, str]:
    """What to say in place of each text that may quote a log, a file, a page or the caller's name."""
    texts = {}
    for result in report.checks:
        if _may_quote(result):
            for finding in _hosted_findings(report, result):
                texts[finding.message] = f'A problem with "{result.title}".'
        if result.id == "hosted.identity":
            texts.update(dict.fromkeys(result.notes, "Signed in."))
    return texts


def _may_quote(result: CheckResult) -> bool:
    """The `hosted` checks keep what they quote in exhibits. Those shared with local play may quote it anywhere."""
    return result.id == "hosted.viewer" or not result.id.startswith("hosted.")


def _clear(finding: Finding, private: dict[str, str]) -> None:
    if finding.message in private:
        finding.message, finding.remedy = private[finding.message], _LEFT_OUT
    else:
        finding.message = without_addresses(finding.message)
    finding.exhibits = []


def _clear_item(item: ChecklistItem, private: dict[str, str]) -> None:
    item.evidence = list(dict.fromkeys(private.get(line, line) for line in item.evidence))
    if item.id.startswith("replay"):
        item.evidence, item.links = [without_addresses(line) for line in item.evidence], []


def without_addresses(text: str) -> str:
    return _ADDRESS.sub("(an address)", text)
