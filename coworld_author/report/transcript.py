"""The report as one HTML page that needs nothing beside it."""

import base64
import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template, pass_context
from jinja2.runtime import Context
from markupsafe import Markup, escape

from coworld_author.evidence.episode import Episode
from coworld_author.evidence.folder import Evidence
from coworld_author.evidence.model_calls import MODEL_CALLS
from coworld_author.evidence.study import STUDY_ROWS
from coworld_author.evidence.terms import Ending
from coworld_author.profile import saved_profile
from coworld_author.report.balance import answers, method_text
from coworld_author.report.record import WORST_FIRST, Cause, CheckResult, Finding, Report, Status
from coworld_author.report.release import STATUS_OF_STEP, release_facts
from coworld_author.report.standings import figure_text, standings_remarks
from coworld_author.report.text import ids_by_reason, official_text, smoke_remark, strict_text
from coworld_author.report.transcript_calls import is_about_the_model
from coworld_author.report.transcript_charts import Charts
from coworld_author.report.transcript_map import MapView, map_view
from coworld_author.report.transcript_parts import MOST_SEATS, Embedder, EpisodeView, gallery_of, place_in
from coworld_author.report.untrusted import inert
from coworld_author.resources import resource_folder

LARGEST_BYTES = 5_000_000
STATUS_SCRIPT = "transcript-status.js"

_FOLDER = resource_folder("templates") / "transcript"
_CODE = re.compile(r"`([^`\n]+)`|(?<!\S)(--[a-z][a-z-]*)")
_FAVOURED_SHARE = 5


@dataclass(frozen=True)
class _Room:
    """How much of each kind of thing the page holds."""

    text: int
    per_check: int
    listed_episodes: int
    opened_episodes: int
    log_bytes: int
    call_bytes: int
    """For the model calls of all the episodes together."""
    picture_bytes: int
    map_rows: int


# Escaping can multiply a text's size, so the page is measured, and made again with less if need be.
_ROOMS = (
    _Room(
        text=24_000,
        per_check=20,
        listed_episodes=1000,
        opened_episodes=40,
        log_bytes=24_000,
        call_bytes=1_000_000,
        picture_bytes=2_800_000,
        map_rows=400,
    ),
    _Room(
        text=3000,
        per_check=4,
        listed_episodes=300,
        opened_episodes=20,
        log_bytes=6000,
        call_bytes=300_000,
        picture_bytes=1_500_000,
        map_rows=100,
    ),
    _Room(
        text=200,
        per_check=1,
        listed_episodes=50,
        opened_episodes=2,
        log_bytes=1000,
        call_bytes=20_000,
        picture_bytes=300_000,
        map_rows=14,
    ),
)


@dataclass(frozen=True)
class _Entry:
    anchor: str
    status: str
    check: CheckResult
    finding: Finding
    left_out: int
    """How many findings of its check follow it only in report.json."""


@dataclass(frozen=True)
class Following:
    """Makes an open page follow a watch, which keeps `STATUS_SCRIPT` beside it."""

    edition: str
    """The page loads itself again when the status names another."""
    news: Sequence[str]
    """What has changed since the verdict before."""


def render_transcript(report: Report, evidence: Evidence, following: Following | None = None) -> str:
    knowledge = map_view(evidence, saved_profile(evidence.run.profile or {}))
    for room in _ROOMS:
        page = _render(report, evidence, knowledge, room, following)
        if len(page.encode(errors="replace")) < LARGEST_BYTES:
            break
    return page


@cache
def load_template() -> Template:
    """Compiling is most of the cost of a small page, so a caller with time to spare may do this early."""
    environment = Environment(
        loader=FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_plain,
    )
    environment.filters |= {"prose": _prose, "figure": figure_text, "json": partial(json.dumps, ensure_ascii=False)}
    for part in ("parts", "calls", "map"):
        environment.get_template(f"{part}.html.j2")
    return environment.get_template("transcript.html.j2")


def _render(
    report: Report, evidence: Evidence, knowledge: MapView | None, room: _Room, following: Following | None
) -> str:
    style, script = (Markup((_FOLDER / f"transcript.{kind}").read_text(encoding="utf-8")) for kind in ("css", "js"))
    if following:
        script += Markup((_FOLDER / "following.js").read_text(encoding="utf-8"))
    if study := _study_view(report):
        style += Markup((_FOLDER / "balance.css").read_text(encoding="utf-8"))
    if report.release:
        style += Markup((_FOLDER / "release.css").read_text(encoding="utf-8"))
    entries = _entries(report, room)
    concerns = Counter(name for entry in entries for name in (entry.finding.episode, *entry.finding.also_in))
    ranked = sorted(
        evidence.attempts, key=lambda episode: (not concerns[episode.name], *_least_interesting_last(episode))
    )
    listed = {episode.name for episode in ranked[: room.listed_episodes]}
    return load_template().render(
        report=report,
        counts=[(status.value, count) for status in WORST_FIRST if (count := report.counts()[status])],
        official=official_text(report),
        smoke_remark=smoke_remark(report),
        strictly=strict_text(report),
        entries=entries,
        unchecked=ids_by_reason(report, Status.UNCHECKED),
        unasked=list(_not_asked_for(report, evidence)),
        families=_by_family(report),
        remarks=list(standings_remarks(report)) if report.by_player else [],
        episodes=[episode for episode in evidence.attempts if episode.name in listed],
        listed=listed,
        unlisted=len(evidence.attempts) - len(listed),
        views=_views(ranked[: room.opened_episodes], concerns, room),
        concerns=concerns,
        unplayed=[entry for entry in evidence.run.unplayed if entry.applies],
        gallery=gallery_of(evidence),
        embed=Embedder(evidence.folder, room.picture_bytes).data_url,
        link=lambda episode, file="": quote(f"{place_in(evidence, episode)}/{file}", errors="replace"),
        profile=evidence.run.profile or {},
        knowledge=knowledge,
        study=study,
        release=report.release and {"facts": release_facts(report.release), "status_of": STATUS_OF_STEP},
        room=room,
        most_seats=MOST_SEATS,
        following=following,
        status_script=STATUS_SCRIPT,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _study_view(report: Report) -> dict[str, object] | None:
    if not (report.balance and report.balance.episodes):
        return None
    method, charts = method_text(report.balance), Charts(report.balance)
    return {"answers": list(answers(report)), "method": method, "charts": charts, "rows": STUDY_ROWS}


def _views(episodes: list[Episode], concerns: Counter[str | None], room: _Room) -> dict[str, EpisodeView]:
    """Most of the room for calls goes to the episodes that have findings, or were played to try the model."""
    shares = {
        episode.name: _FAVOURED_SHARE if concerns[episode.name] or is_about_the_model(episode) else 1
        for episode in episodes
        if episode.size(MODEL_CALLS)
    }
    each = room.call_bytes // max(1, sum(shares.values()))
    return {e.name: EpisodeView(e, room.log_bytes, each * shares.get(e.name, 0)) for e in episodes}


@pass_context
def _plain(context: Context, value: object) -> object:
    """Every text on the page passes through here, and is then escaped."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    half = context["room"].text // 2
    return inert(value if len(value) <= 2 * half else f"{value[:half]} […] {value[-half:]}")


@pass_context
def _prose(context: Context, text: str) -> Markup:
    escaped = str(escape(_plain(context, text)))
    return Markup(_CODE.sub(lambda code: f"<code>{code[1] or code[2]}</code>", escaped))


def _least_interesting_last(episode: Episode) -> tuple[bool, ...]:
    """Where there is room for only some, those that went wrong come first, then the model's, then whole timelines."""
    record = episode.record
    return (
        record.superseded,
        record.ending in (Ending.FINISHED, Ending.OPENED),
        not is_about_the_model(episode),
        record.ending == Ending.OPENED,
        not record.relayed,
    )


def _entries(report: Report, room: _Room) -> list[_Entry]:
    """In the order in which to mend them: failures first, and of those the ones that would stop an upload."""
    entries = []
    for check in report.checks:
        found: list[tuple[str, Finding]] = [(finding.severity, finding) for finding in check.findings]
        found = sorted(
            found + [("waived", finding) for finding in check.waived],
            key=lambda pair: WORST_FIRST.index(Status(pair[0])),
        )
        shown = found[: room.per_check]
        for number, (status, finding) in enumerate(shown, 1):
            left_out = len(found) - len(shown) if number == len(shown) else 0
            entries.append(_Entry(f"finding-{check.id}-{number}", status, check, finding, left_out))
    return sorted(
        entries, key=lambda entry: (WORST_FIRST.index(Status(entry.status)), not entry.finding.official_refuses)
    )


def _not_asked_for(report: Report, evidence: Evidence) -> Iterator[str]:
    """A pass must not read as more than it is."""
    if evidence.run.command == "quick":
        yield "`--quick` plays only the official episode, and opens no browser."
    if left_out := sum(check.cause == Cause.NOT_SELECTED for check in report.checks):
        yield f"Left out by `--select` or `--ignore`: {left_out} of {len(report.checks)} checks."


def _by_family(report: Report) -> list[tuple[str, str, list[CheckResult]]]:
    """Each family with its worst status."""
    families: dict[str, list[CheckResult]] = {}
    for check in report.checks:
        families.setdefault(check.family, []).append(check)
    return [
        (name, min((check.status for check in checks), key=WORST_FIRST.index).value, checks)
        for name, checks in families.items()
    ]
