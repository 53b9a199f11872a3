"""Folds the checks into the release checklist."""

from collections.abc import Sequence

from coworld_author.checks.hosted.common import SHARED_CHECKS, hosted_of, release_of
from coworld_author.evidence.hosted_record import hosted_side
from coworld_author.evidence.hosted_shapes import ReplaySession
from coworld_author.judge.declaration import Case
from coworld_author.report.record import WORST_FIRST, Cause, ChecklistItem, CheckResult, Status

# An item's id and title, and the checks or families behind it.
_ITEMS = (
    ("identity", "Signed in", ("hosted.identity",)),
    ("smoke", "Upload smoke passed", ("hosted.smoke",)),
    ("certification", "Hosted certification passed", ("hosted.certification",)),
    ("league", "The league is funded and plays this release", ("hosted.funding", "hosted.league")),
    ("package", "The release is the package certified here", ("hosted.package",)),
    ("episodes", "Hosted episodes completed", ("hosted.version", "hosted.episodes")),
    (
        "scores",
        "Scores are present, in slot order and plausible",
        ("results", "artifacts.roles", "hosted.scores", "hosted.score-spread"),
    ),
    ("seats", "Every seat ran and acted", ("players", "hosted.seats")),
    (
        "logs",
        "Logs hold no unexplained failure or secret",
        ("logs", "privacy", "model", "hosted.model", "hosted.secrets"),
    ),
    ("replays", "Replays are whole, and the hosted viewer plays", ("replay", "hosted.viewer")),
    ("seeds", "Seeded runs reproduce, and unseeded runs vary", ("seed", "hosted.seeds")),
    ("replay-watched", "A person watched a replay through", ("hosted.replay-watched",)),
    ("docs-read", "A person found the docs enough for a newcomer", ("hosted.docs-read",)),
)


def add_symptoms(results: Sequence[CheckResult]) -> None:
    for result in results:
        for finding in result.findings if result.id in SHARED_CHECKS else ():
            finding.remedy += f" {SHARED_CHECKS[result.id]}"


def checklist_of(case: Case, results: Sequence[CheckResult]) -> list[ChecklistItem]:
    links, items = _links(case), []
    for item, title, members in _ITEMS:
        own = [result for result in results if result.id in members or result.family in members]
        own.sort(key=lambda result: WORST_FIRST.index(result.status))
        status = own[0].status
        if status == Status.SKIP and any(result.cause == Cause.REQUEST_ONLY for result in own):
            continue
        evidence = [line for result in own for line in _evidence(result, whole_item_skipped=status == Status.SKIP)]
        left_out = [result.id for result in own if result.cause == Cause.NOT_SELECTED]
        if left_out and status == Status.PASS:
            status = Status.UNCHECKED
            evidence.append(f"Not selected: {', '.join(left_out)}.")
        checks, evidence = [result.id for result in own], list(dict.fromkeys(evidence))
        items.append(
            ChecklistItem(
                id=item, title=title, status=status, checks=checks, evidence=evidence, links=links.get(item, [])
            )
        )
    return items


def _evidence(result: CheckResult, *, whole_item_skipped: bool) -> list[str]:
    if result.status == Status.SKIP:
        return [result.reason or ""] if whole_item_skipped else []
    said = [*(finding.message for finding in result.findings), *filter(None, [result.reason]), *result.notes]
    return said or [f"{result.title}."]


def _links(case: Case) -> dict[str, list[str]]:
    assert case.evidence
    hosted, manifest = hosted_of(case), case.source.manifest
    replies = filter(None, (hosted_side(episode).viewer for episode in case.evidence.episodes))
    viewers = [read.viewer_url for reply in replies if isinstance(read := reply.read(ReplaySession), ReplaySession)]
    release = release_of(hosted)
    docs = [manifest.game.docs.readme, manifest.game.protocols.player] if manifest else []
    links: dict[str, Sequence[str | None]] = {
        "certification": [release.certification_transcript_url if release else None],
        "replays" if hosted.request_only else "replay-watched": viewers,
        "docs-read": [
            release.documentation_url if release else None,
            *(doc.value for doc in docs if doc.type == "uri"),
        ],
    }
    return {
        item: [url for url in dict.fromkeys(urls) if url and url.startswith(("https://", "http://"))]
        for item, urls in links.items()
    }
