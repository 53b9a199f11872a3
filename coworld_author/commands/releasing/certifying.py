"""Certifies the built package, unless this folder holds a verdict on the very same question."""

import contextlib
from pathlib import Path

from coworld_author._version import __version__
from coworld_author.build.output import file_hash
from coworld_author.commands.certify import certify
from coworld_author.commands.preparation import already_built
from coworld_author.commands.releasing.previous import PreviousRelease, find_previous
from coworld_author.commands.releasing.record import CERTIFICATION, digest_of
from coworld_author.commands.releasing.state import HaltError, Platform, Releasing
from coworld_author.commands.validate import load_report
from coworld_author.errors import CoworldAuthorError
from coworld_author.evidence.folder import MANIFEST_COPY, Evidence
from coworld_author.judge.engine import verdict_of
from coworld_author.judge.registry import checks_for
from coworld_author.manifest.settings import SETTINGS_NAME
from coworld_author.report.record import Cause, Report, Status

_COMPAT = "compat"


def certify_the_package(run: Releasing, platform: Platform | None) -> None:
    options, record = run.options, run.record
    chosen = [check for check in checks_for("certify") if options.selection.includes(check)]
    if not chosen or run.manifest.game.task_environments:
        run.states["certify"] = "skipped"
        why = "a game with task_environments runs only on the platform" if chosen else "the selection leaves no check"
        run.warn(f"It is not certified here: {why}.")
        return
    previous = find_previous(run, platform) if any(check.family == _COMPAT for check in chosen) else PreviousRelease()
    question = _question(run, previous)
    # A dry run is asked for the sake of its verdict, so it always plays.
    report = _saved_verdict(run) if question == record.certified_with and not options.dry_run else None
    if report is None:
        record.certified_with = None
        record.ended.pop("certify", None)
        record.previous, record.previous_id, record.previous_gap = previous.label, previous.coworld_id, previous.gap
        run.save()
        run.events.say(f"Certifying {run.title}" + (f" against {previous.label}" if previous.label else ""))
        with already_built(run.built_manifest):
            report = certify(
                run.source.path or run.project,
                against=previous.against,
                jobs=options.jobs,
                timeout_seconds=options.timeout_seconds,
                select=options.selection.select,
                ignore=options.selection.ignore,
                output_dir=run.folder / CERTIFICATION,
                progress=run.events.emit,
            )
    else:
        run.events.say(f"{run.title} is certified already")
    run.local = with_the_gap(report, previous.gap)
    if previous.gap:
        run.warn(previous.gap)
    if report.exit_code() == 0:
        record.certified_with = question
        run.save()
    if run.local.exit_code(strict=options.strict):
        raise HaltError(run.local, "The release went no further." if record.coworld_id else "Nothing was uploaded.")


def with_the_gap(report: Report, gap: str | None) -> Report:
    """With nothing to compare, `certify` skips the family. Here there was something, and it was not seen."""
    for result in report.checks:
        if gap and result.id.partition(".")[0] == _COMPAT and result.cause != Cause.NOT_SELECTED:
            result.status, result.reason, result.cause = Status.UNCHECKED, gap, None
    report.verdict = verdict_of(report.checks, report.obstacle)
    return report


def _question(run: Releasing, previous: PreviousRelease) -> str:
    selection, settings = run.options.selection, file_hash(run.project / SETTINGS_NAME)
    against: object = previous.coworld_id, bool(previous.against)
    if run.options.against and previous.against:
        path = Path(previous.against)
        if path.exists():
            against = previous.against, file_hash(path / MANIFEST_COPY if path.is_dir() else path)
        else:  # A branch moves.
            commit = run.commands.git(run.project, "rev-parse", "--verify", "--end-of-options", previous.against)
            against = previous.against, commit
    return digest_of(__version__, run.record.package, settings, against, selection.select, selection.ignore)


def _saved_verdict(run: Releasing) -> Report | None:
    with contextlib.suppress(CoworldAuthorError):
        if Evidence.load(run.folder / CERTIFICATION).damage_error() is None:
            report = load_report(run.folder / CERTIFICATION)
            # Another command may have written there since.
            is_ours = report.provenance.get("manifest sha256") == file_hash(run.built_manifest)
            return report if is_ours and report.exit_code() == 0 else None
    return None
