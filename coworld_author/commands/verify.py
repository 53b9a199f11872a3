"""Collects a hosted release's evidence and judges it."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from pydantic import ValidationError

from coworld_author.commands.interruption import run_to_the_end
from coworld_author.commands.session import Session
from coworld_author.commands.verify_saved import invocation_for, record_attestations, require_attestable
from coworld_author.defaults import (
    DEFAULT_EPISODES,
    DEFAULT_JOBS,
    DEFAULT_SERVER,
    DEFAULT_WAIT_SECONDS,
    listed,
    require_positive,
)
from coworld_author.errors import CannotJudgeError, UsageError
from coworld_author.evidence.folder import MANIFEST_COPY, RUN_RECORD, RunRecord
from coworld_author.evidence.hosted_record import Attestable, HostedRecord, RequestRecord
from coworld_author.evidence.hosted_shapes import Identity
from coworld_author.evidence.output import OutputFolder, runs_folder, write_atomically
from coworld_author.harness.events import Listener
from coworld_author.hosted.client import server_address
from coworld_author.hosted.collection import Collection
from coworld_author.hosted.credentials import find_token, token_kept_back
from coworld_author.hosted.orders import RunOptions
from coworld_author.hosted.release import load_built
from coworld_author.hosted.upload import UPLOAD_CHECKS
from coworld_author.judge.registry import Selection
from coworld_author.manifest.settings import load_settings
from coworld_author.manifest.source import source_from_bytes
from coworld_author.report.record import Report


def verify(
    target: str,
    *,
    requests: Sequence[str] = (),
    seeded_requests: Sequence[str] = (),
    run: bool = False,
    policies: Sequence[str] = (),
    variant: str | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    attempt: int | None = None,
    confirm: bool | Callable[[str], bool] = False,
    wait: bool = False,
    league: str | None = None,
    manifest: str | os.PathLike[str] | None = None,
    project: str | os.PathLike[str] | None = None,
    attest: Sequence[Attestable] = (),
    attested_by: str | None = None,
    server: str = DEFAULT_SERVER,
    jobs: int = DEFAULT_JOBS,
    timeout_seconds: float = DEFAULT_WAIT_SECONDS,
    select: Sequence[str] = (),
    ignore: Sequence[str] = (),
    strict: bool = False,
    output_dir: str | os.PathLike[str] | None = None,
    progress: Listener | None = None,
) -> Report:
    """Judge a hosted release (`cow_…`) with the Experience Requests given, or one request (`xreq_…`) alone.

    Nothing is spent unless `run` is true and `confirm` is true, or is a function that is shown the plan and returns
    true. No credential, an outage, pending work or an interruption is the report's `obstacle`; wrong arguments raise.
    The settings are those of `project`; by default, of the project that holds `manifest`, or of the current folder.
    """
    target, selection, attest = target.strip(), Selection(select, ignore), listed(attest)
    requests, seeded_requests, policies = listed(requests), listed(seeded_requests), listed(policies)
    require_positive(jobs=jobs, timeout_seconds=timeout_seconds, attempt=attempt)
    require_attestable(attest, attested_by)
    if target.startswith("xreq_"):
        given = {"request": requests, "seeded-request": seeded_requests, "run": run, "league": league}
        _refuse({**given, "manifest": manifest, "variant": variant, "attest": attest}, "a release's cow_ id")
    if not run:
        _refuse({"policy": policies, "episodes": episodes is not None, "attempt": attempt}, "--run")
        _refuse({"seed": seed is not None and not seeded_requests}, "--run or --seeded-request")
    hosted = _record_for(target, server_address(server), requests, seeded_requests, seed)
    hosted.variant, hosted.league_id = variant, league and identifier(league, "league_")
    options = (
        RunOptions(policies, DEFAULT_EPISODES if episodes is None else episodes, seed, attempt or 1) if run else None
    )
    built = None if manifest is None else load_built(Path(manifest))
    hosted.manifest_path = built.name if built else None
    settings = load_settings(Path(project) if project else built.project if built else Path())
    if settings.problems:
        raise UsageError(str(settings.problems[0]), settings.problems[0].remedy)
    needs = _needs_of(selection)
    if run:
        # Looking at one check must not lift the guard on spending; only ignoring the guard's own checks does.
        needs |= _needs_of(Selection(ignore=ignore)) & UPLOAD_CHECKS

    folder = Path(output_dir) if output_dir else _folder_to_resume_in(hosted, options) if options else None
    output = OutputFolder(folder, target, resume=True)
    unknown = source_from_bytes(b"", "the release's manifest")
    session = Session("verify", unknown, settings, output, progress, invocation_for(output.path))
    session.run.strict = strict
    session.run.hosted, earlier = hosted, _earlier_run(output)
    collection = Collection(
        output,
        session.evidence,
        hosted,
        settings.settings,
        needs,
        session.events,
        jobs,
        timeout_seconds,
        wait,
        options,
        built,
        unknown,
    )
    is_foreign = earlier is not None and earlier.hosted is None
    with session.collecting(), token_kept_back():
        _survey(collection, confirm)
        if is_foreign:  # Another command's output is replaced, but not before the platform has had its say.
            output.clear()
            is_foreign = False
        run_to_the_end(collection.gather())
        collection.watch()
        session.run.obstacle = collection.obstacle()
    session.take_manifest(collection.source)
    session.preparation.built = collection.source
    kept = earlier.hosted if earlier else None
    hosted.attestations = kept.attestations if kept else {}
    who = hosted.identity.read(Identity) if hosted.identity else None
    known = who.label if isinstance(who, Identity) and not who.is_anonymous else None
    record_attestations(hosted, attest, attested_by or known)
    got_nowhere = session.run.obstacle and not session.evidence.attempts
    has_a_verdict = earlier and earlier.episodes and kept and hosted.coworld_id in ("", kept.coworld_id)
    if is_foreign or (got_nowhere and has_a_verdict):
        # Such a rerun must not cost the verdict that the folder holds.
        session.run.invocation = []
        return session.conclude(selection, write=False)
    with session.collecting():
        (output.path / MANIFEST_COPY).unlink(missing_ok=True)
        if collection.source.data:
            write_atomically(output.path / MANIFEST_COPY, collection.source.data)
    return session.conclude(selection)


def _needs_of(selection: Selection) -> frozenset[str]:
    wanted = selection.wanted("verify")
    return wanted.kinds | wanted.needs


def _survey(collection: Collection, confirm: bool | Callable[[str], bool]) -> None:
    collection.token = find_token(collection.hosted.server)
    if plan := run_to_the_end(collection.survey()):
        if confirm is False:
            raise UsageError(
                f"Nothing was requested, since nobody could be asked first.\n{plan}", "Add --yes to spend the credits."
            )
        if confirm is True:
            for line in plan.splitlines():
                collection.events.say(line)
        elif not confirm(plan):
            raise CannotJudgeError("Nothing was requested, as you chose.")


def _refuse(given: dict[str, object], needed: str) -> None:
    if flag := next((flag for flag, value in given.items() if value), None):
        raise UsageError(f"--{flag} needs {needed}.")


def identifier(given: str, *prefixes: str) -> str:
    if not re.fullmatch(rf"(?:{'|'.join(prefixes)})[\w-]{{1,100}}", given := given.strip(), re.ASCII):
        is_episode = given.startswith("ereq_")
        hint = "That is one episode; give the Experience Request that it belongs to." if is_episode else None
        raise UsageError(f"{given[:120]!r} is not an id that starts with {' or '.join(prefixes)}.", hint)
    return given


def _record_for(
    target: str, server: str, requests: Sequence[str], seeded_requests: Sequence[str], seed: int | None
) -> HostedRecord:
    if identifier(target, "cow_", "xreq_").startswith("xreq_"):
        return HostedRecord(server=server, request_only=True, requests=[RequestRecord(id=target)])
    ordinary, seeded = (dict.fromkeys(identifier(i, "xreq_") for i in ids) for ids in (requests, seeded_requests))
    if both := ordinary.keys() & seeded.keys():
        raise UsageError(
            f"{min(both)} is given both as --request and as --seeded-request.",
            "Give it as --seeded-request only if it fixed a seed.",
        )
    records = [RequestRecord(id=i) for i in ordinary] + [RequestRecord(id=i, seeded=True, seed=seed) for i in seeded]
    return HostedRecord(server=server, coworld_id=target, requests=records)


def _folder_to_resume_in(hosted: HostedRecord, options: RunOptions) -> Path:
    """The same command gets the same folder."""
    command = [hosted.server, hosted.variant, list(options.policies), options.episodes, options.seed, options.attempt]
    return runs_folder() / f"{hosted.coworld_id}-{hashlib.sha256(json.dumps(command).encode()).hexdigest()[:8]}"


def _earlier_run(output: OutputFolder) -> RunRecord | None:
    try:
        return RunRecord.model_validate_json((output.path / RUN_RECORD).read_bytes())
    except (OSError, ValidationError):
        return None
