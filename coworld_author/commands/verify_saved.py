"""Judges a saved output folder again, with no network."""

import contextlib
import getpass
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import cast, get_args

from pydantic import ValidationError

from coworld_author.commands.reporting import report_on, write_outputs
from coworld_author.commands.session import now
from coworld_author.errors import CannotJudgeError, UsageError
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.folder import MANIFEST_COPY, Evidence
from coworld_author.evidence.hosted_record import Attestable, Attestation, HostedRecord
from coworld_author.evidence.output import ORDERS, OutputFolder
from coworld_author.hosted.release import hosted_source
from coworld_author.judge.declaration import Case, Command
from coworld_author.judge.registry import Selection
from coworld_author.manifest.settings import Settings, SettingsSource
from coworld_author.manifest.source import source_from_bytes
from coworld_author.manifest.text import printable
from coworld_author.report.record import Report


def verify_evidence(
    folder: str | os.PathLike[str],
    *,
    attest: Sequence[Attestable] = (),
    attested_by: str | None = None,
    select: Sequence[str] = (),
    ignore: Sequence[str] = (),
    output_dir: str | os.PathLike[str] | None = None,
) -> Report:
    """Judge again the output folder of `verify`, `certify` or `run`.

    Nothing is written unless `attest` or `output_dir` is given. Another `output_dir` gets a copy of the evidence.
    """
    selection, folder = Selection(select, ignore), Path(folder)
    require_attestable(attest, attested_by)
    if not folder.is_dir():
        problem = "is not a folder" if folder.exists() else "does not exist"
        raise UsageError(f"{printable(str(folder))} {problem}.", "Give the folder that holds evidence.json.")
    evidence = Evidence.load(folder)
    hosted = evidence.run.hosted
    selection.chosen(_command_of(evidence))
    if attest and (hosted is None or hosted.request_only):
        raise UsageError(f"--attest is for a hosted release, and {folder} does not hold one's evidence.")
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
        raise UsageError(f"{evidence.folder} was written by `{command}`, whose evidence cannot be judged again.")
    return cast(Command, command)


def _judged(evidence: Evidence, selection: Selection) -> Report:
    run, path = evidence.run, evidence.folder / MANIFEST_COPY
    data = path.read_bytes() if path.is_file() else b""
    if run.hosted:
        source = hosted_source(data, run.hosted.coworld_id)
        run.invocation = invocation_for(evidence.folder)
    elif (source := source_from_bytes(data, str(path))).manifest is None:
        raise UsageError(f"{path} is missing or damaged, so the run cannot be judged again.")
    try:
        settings = SettingsSource(Settings.model_validate(run.settings))
    except ValidationError:
        message = f"The settings saved in {evidence.folder} cannot be read."
        raise UsageError(message, "If a newer coworld-author wrote them, upgrade.") from None
    return report_on(Case(_command_of(evidence), source, settings, source, evidence), selection)


def _copied(evidence: Evidence, output: OutputFolder) -> Evidence:
    copy = Evidence(output.path, evidence.run)
    try:
        for episode in evidence.attempts:
            folder = output.episode_folder(episode.folder.name)
            shutil.copytree(episode.folder, folder, symlinks=True, dirs_exist_ok=True)
            copy.attempts.append(Episode(folder))
        if (evidence.folder / ORDERS).is_dir():
            shutil.copytree(evidence.folder / ORDERS, output.path / ORDERS, dirs_exist_ok=True)
        if (evidence.folder / MANIFEST_COPY).is_file():
            shutil.copyfile(evidence.folder / MANIFEST_COPY, output.path / MANIFEST_COPY)
    except OSError as error:
        raise CannotJudgeError(f"The evidence cannot be copied to {output.path}: {error}.") from None
    return copy
