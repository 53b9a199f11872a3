"""Judges a saved output folder again, with no network."""

import contextlib
import getpass
import os
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast, get_args

from pydantic import ValidationError

from coworld_author.commands.reporting import report_on, write_outputs
from coworld_author.commands.session import now
from coworld_author.commands.validate import load_report
from coworld_author.defaults import listed
from coworld_author.errors import CannotJudgeError, DamagedEvidenceError, UsageError
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.folder import MANIFEST_COPY, Evidence
from coworld_author.evidence.hosted_record import Attestable, Attestation, HostedRecord
from coworld_author.evidence.output import ORDERS, REPORT, OutputFolder
from coworld_author.evidence.study import STUDY_RECORD, STUDY_ROWS
from coworld_author.evidence.terms import Capability, Kind, Need
from coworld_author.hosted.release import hosted_source
from coworld_author.hosted.unjudged import nothing_to_judge
from coworld_author.judge.declaration import Case, Command, Outcome, Seen, Skip, Unchecked
from coworld_author.judge.registry import Selection, checks_for
from coworld_author.manifest.saved import SavedProject
from coworld_author.manifest.settings import Settings, SettingsSource
from coworld_author.manifest.source import source_from_bytes
from coworld_author.manifest.text import UnreadableError, printable
from coworld_author.report.record import Report, Status
from coworld_author.runtimes.registry import capabilities_of

_READ_THE_PROJECT = (
    *("manifest.encoding", "manifest.duplicate-keys", "manifest.compose", "manifest.settings"),
    *("manifest.viewer-bundle", "manifest.player-files", "manifest.reporters", "replay.bundle"),
)


def verify_evidence(
    folder: str | os.PathLike[str],
    *,
    attest: Sequence[Attestable] = (),
    attested_by: str | None = None,
    select: Sequence[str] = (),
    ignore: Sequence[str] = (),
    strict: bool = False,
    output_dir: str | os.PathLike[str] | None = None,
) -> Report:
    """Judge again the output folder of `verify`, `certify`, `run` or `balance`.

    With no `select`, the run's own selection applies again, less `ignore`.
    Nothing is written unless `attest` or `output_dir` is given. Another `output_dir` gets a copy of the evidence.
    """
    selection, folder, attest = Selection(select, ignore), Path(folder), listed(attest)
    require_attestable(attest, attested_by)
    if not folder.is_dir():
        problem = "is not a folder" if folder.exists() else "does not exist"
        raise UsageError(f"{printable(str(folder))} {problem}.", "Give the folder that holds evidence.json.")
    evidence = Evidence.load(folder)
    hosted, evidence.run.strict = evidence.run.hosted, strict
    if (collected := evidence.run.collected) and not select:
        selection = Selection(collected.select, [*collected.ignore, *selection.ignore])
    selection.chosen(_command_of(evidence))
    if attest and (hosted is None or hosted.request_only):
        raise UsageError(
            f"--attest is for a hosted release, and {folder} does not hold one's evidence.",
            "Give the output folder of `verify` for a cow_ id.",
        )
    if not (attest or output_dir):
        return _judged(evidence, selection).model_copy(update={"output_dir": None})
    in_place = not output_dir or Path(output_dir).resolve() == folder.resolve()
    with OutputFolder(Path(output_dir or folder), "evidence", resume=in_place) as output:
        evidence = evidence if in_place else _copied(evidence, output)
        if hosted:
            record_attestations(hosted, attest, attested_by)
        report = _judged(evidence, selection)
        write_outputs(report, evidence)
        return report


def invocation_for(folder: Path) -> list[str]:
    """A hosted finding is shown again from the evidence, which costs nothing."""
    return ["coworld-author", "verify", "--evidence", printable(str(folder))]


def require_attestable(attest: Sequence[str], attested_by: str | None) -> None:
    for item in attest:
        if item not in get_args(Attestable):
            raise UsageError(
                f"There is no item named {item!r} to attest.", f"Choose {' or '.join(get_args(Attestable))}."
            )
    if attested_by is not None and not (attest and attested_by.strip()):
        raise UsageError("--attested-by needs a name, and --attest.")


def record_attestations(hosted: HostedRecord, attest: Sequence[Attestable], by: str | None) -> None:
    for item in attest:
        hosted.attestations[item] = Attestation(by=printable(by or _login()), at=now(), coworld_id=hosted.coworld_id)


def _login() -> str:
    with contextlib.suppress(KeyError, OSError):
        return getpass.getuser()
    return f"user {os.getuid()}"


def _command_of(evidence: Evidence) -> Command:
    command = evidence.run.command
    if command not in get_args(Command) or (command == "verify") != (evidence.run.hosted is not None):
        raise UsageError(
            f"{evidence.folder} was written by `{command}`, whose evidence cannot be judged again.",
            "Give the output folder of `certify`, `run`, `balance` or `verify`.",
        )
    return cast(Command, command)


def _judged(evidence: Evidence, selection: Selection) -> Report:
    run = evidence.run
    if run.hosted:
        run.invocation = invocation_for(evidence.folder)
        # An earlier release may have saved the run with no obstacle.
        asked = Selection(run.collected.select, run.collected.ignore) if run.collected else selection
        wanted = asked.wanted("verify")
        run.obstacle = run.obstacle or nothing_to_judge(evidence, run.hosted, wanted.kinds | wanted.needs)
    elif run.runtime and run.capabilities is None:
        run.capabilities = set(capabilities_of(run.runtime))
        # Only the fallback for a firewall plays anything but the official episode without the relay.
        if any(not item.record.relayed and Kind.SMOKE not in item.record.kinds for item in evidence.episodes):
            run.capabilities.discard(Capability.RELAY)
    try:
        case = saved_case(evidence)
    except (ValidationError, UnreadableError):
        message = f"The settings or the project's files saved in {evidence.folder} cannot be read."
        raise UsageError(message, "If a newer coworld-author wrote them, upgrade.") from None
    given = _never_collected(case.command, evidence) | _never_saved(evidence)
    return report_on(replace(case, given=given), selection)


def saved_case(evidence: Evidence) -> Case:
    run, path = evidence.run, evidence.folder / MANIFEST_COPY
    data = path.read_bytes() if path.is_file() else b""
    saved, settings = SavedProject.load(run.project or {}), SettingsSource(Settings.model_validate(run.settings))
    source, built = saved.source(), None
    if run.hosted:
        source = built = hosted_source(data, run.hosted.coworld_id)
    elif source is None or saved.built_files:
        built = replace(source_from_bytes(data, str(path)), files=saved.built_files)
        if built.manifest is None:
            raise DamagedEvidenceError(MANIFEST_COPY, "is missing, or is not a manifest")
        source = source or built
    return Case(_command_of(evidence), source, saved.settings_source() or settings, built, evidence)


def _never_collected(command: Command, evidence: Evidence) -> dict[str, list[Outcome]]:
    """A check that the run left out cannot be judged now, if it reads what the run did not collect."""
    if (collected := evidence.run.collected) is None:
        return {}
    needs = {*collected.needs, Need.BUILD} if evidence.run.runtime else set(collected.needs)
    kinds = {*collected.kinds, *(kind for episode in evidence.episodes for kind in episode.record.kinds)}
    selected, left_out = Selection(collected.select, collected.ignore), []
    for check in checks_for(command):
        wanted = Selection([check.id]).wanted(command)
        # Only `certify` chooses its episodes by the checks.
        lacks_episodes = command in ("quick", "certify") and not wanted.kinds <= kinds
        if not selected.includes(check) and (lacks_episodes or not wanted.needs <= needs):
            left_out.append(check.id)
    reason = "The run that wrote this folder left the check out, and did not collect its evidence."
    return {check_id: [Unchecked(reason)] for check_id in left_out}


def _never_saved(evidence: Evidence) -> dict[str, list[Outcome]]:
    """The first release did not save the project's files, so what its report said of them stands."""
    if evidence.run.project is not None or evidence.run.hosted:
        return {}
    lacking = Unchecked("An earlier release wrote this folder, which does not hold the project's own files.")
    given: dict[str, list[Outcome]] = {check_id: [lacking] for check_id in _READ_THE_PROJECT}
    try:
        earlier = load_report(evidence.folder).checks
    except UsageError:  # The report is missing or damaged, so those checks stay unchecked.
        earlier = []
    for result in earlier:
        if result.id in given and result.status != Status.UNCHECKED and result.reason != "Not selected.":
            rest = Skip(result.reason or "") if result.status == Status.SKIP else Seen(" ".join(result.notes))
            given[result.id] = [*result.findings, *result.waived, rest]
    return given


def _copied(evidence: Evidence, output: OutputFolder) -> Evidence:
    copy = Evidence(output.path, evidence.run)
    try:
        for episode in evidence.attempts:
            folder = output.episode_folder(episode.folder.name)
            shutil.copytree(episode.folder, folder, symlinks=True, dirs_exist_ok=True)
            copy.attempts.append(Episode(folder))
        if (evidence.folder / ORDERS).is_dir():
            shutil.copytree(evidence.folder / ORDERS, output.path / ORDERS, dirs_exist_ok=True)
        for name in (MANIFEST_COPY, REPORT, STUDY_RECORD, STUDY_ROWS):
            if (evidence.folder / name).is_file():
                shutil.copyfile(evidence.folder / name, output.path / name)
    except OSError as error:
        raise CannotJudgeError(
            f"The evidence cannot be copied to {output.path}: {error}.", "Free some space, or change --output-dir."
        ) from None
    return copy
