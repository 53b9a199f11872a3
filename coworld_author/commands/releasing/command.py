"""Takes a project from its source to a verified hosted version, and goes on from wherever an earlier run stopped."""

import contextlib
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from coworld_author.build.errors import BuildError
from coworld_author.build.project import DEFAULT_VERSION, checked_version
from coworld_author.build.stock import ImageHold
from coworld_author.commands.interruption import interruptible, uninterrupted
from coworld_author.commands.lineup import variant_named
from coworld_author.commands.releasing import plan, preflight, publishing
from coworld_author.commands.releasing.certifying import certify_the_package
from coworld_author.commands.releasing.options import ReleaseOptions, Visibility, read_secrets, secret_variables
from coworld_author.commands.releasing.outcome import conclude
from coworld_author.commands.releasing.package import build
from coworld_author.commands.releasing.record import (
    ReleaseRecord,
    is_same_release,
    read_record,
    require_room,
    set_aside,
    usual_folder,
)
from coworld_author.commands.releasing.state import HaltError, Platform, Releasing
from coworld_author.commands.reporting import disk_trouble
from coworld_author.commands.validate import validate
from coworld_author.commands.verify import identifier
from coworld_author.commands.verify_saved import require_attestable
from coworld_author.defaults import (
    DEFAULT_EPISODES,
    DEFAULT_SERVER,
    DEFAULT_TIMEOUT_SECONDS,
    DEFAULT_WAIT_SECONDS,
    listed,
    require_positive,
)
from coworld_author.errors import CannotJudgeError, UsageError
from coworld_author.evidence.hosted_record import Attestable
from coworld_author.evidence.output import OutputFolder
from coworld_author.evidence.terms import INTERRUPTED
from coworld_author.harness.events import Events, Listener
from coworld_author.hosted.client import server_address
from coworld_author.hosted.credentials import token_kept_back
from coworld_author.hosted.official import RefusedError
from coworld_author.hosted.orders import MOST_EPISODES
from coworld_author.judge.declaration import Case
from coworld_author.judge.engine import fault_before_play
from coworld_author.judge.registry import Selection
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.settings import load_settings
from coworld_author.manifest.source import load_source
from coworld_author.report.record import Report
from coworld_author.report.release_record import StepId

_HOSTED_STEPS: dict[StepId, Callable[[Releasing, Platform], None]] = {
    "upload": publishing.upload,
    "secrets": publishing.put_secrets,
    "promotion": publishing.await_promotion,
    "policies": publishing.upload_policies,
    "verify": publishing.verify_the_release,
    "submit": publishing.submit,
}


def release(
    path: str | os.PathLike[str] = ".",
    *,
    version: str | None = None,
    visibility: Visibility | None = None,
    dry_run: bool = False,
    confirm: bool | Callable[[str], bool] = False,
    against: str | os.PathLike[str] | None = None,
    league: str | None = None,
    secrets: Sequence[str] = (),
    variant: str | None = None,
    episodes: int = DEFAULT_EPISODES,
    attempt: int = 1,
    attest: Sequence[Attestable] = (),
    attested_by: str | None = None,
    server: str = DEFAULT_SERVER,
    jobs: int | None = None,
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
    wait_seconds: float = DEFAULT_WAIT_SECONDS,
    select: Sequence[str] = (),
    ignore: Sequence[str] = (),
    strict: bool = False,
    output_dir: str | os.PathLike[str] | None = None,
    progress: Listener | None = None,
) -> Report:
    """Build, certify, upload and verify one version of a project. The same call goes on after a stop.

    Nothing is sent unless `confirm` is true, or is a function that is shown the plan and returns true. Each of
    `secrets` is `NAME`, `NAME=env:VARIABLE` or `NAME=file:PATH`. Wrong arguments, such as a version that is taken,
    raise; whatever else stops it is told in the report.
    """
    secrets, attest = listed(secrets), listed(attest)
    require_positive(jobs=jobs, timeout_seconds=timeout_seconds, wait_seconds=wait_seconds, attempt=attempt)
    require_attestable(attest, attested_by)
    _require_sound(version, visibility, episodes, dry_run=dry_run, attests=bool(attest))
    values = read_secrets(secrets, dry_run=dry_run)
    with token_kept_back(*secret_variables(secrets)):
        source, selection = load_source(Path(path)), Selection(select, ignore)
        if fault_before_play(Case("certify", source, load_settings(source.project))):
            return validate([source]).model_copy(update={"command": "release", "strict": strict})
        manifest = source.manifest
        assert manifest
        options = ReleaseOptions(
            version=checked_version((version or manifest.game.version or DEFAULT_VERSION).strip()),
            visibility=visibility,
            server=server_address(server),
            dry_run=dry_run,
            against=None if against is None else os.fspath(against),
            league=None if league is None else identifier(league, "league_"),
            variant=_variant_of(manifest, variant),
            episodes=episodes,
            attempt=attempt,
            attest=attest,
            attested_by=attested_by,
            jobs=jobs,
            timeout_seconds=timeout_seconds,
            wait_seconds=wait_seconds,
            selection=selection,
            strict=strict,
            secrets=values,
        )
        (selection if dry_run else options.hosted_selection).chosen("certify" if dry_run else "verify")
        fresh = ReleaseRecord(name=manifest.game.name, version=options.version, server=options.server)
        usual = None if dry_run else usual_folder(fresh.name, fresh.version, fresh.server)
        with OutputFolder(Path(output_dir) if output_dir else usual, fresh.name, resume=True) as output:
            saved = read_record(output.path)
            require_room(output.path, saved, fresh, dry_run=dry_run)
            record = saved if saved and is_same_release(saved, fresh) else fresh
            run = Releasing(source, manifest, options, output.path, record, Events(progress))
            return _carry_out(run, saved, confirm)


def _require_sound(version: str | None, visibility: str | None, episodes: int, *, dry_run: bool, attests: bool) -> None:
    if not (version or dry_run):
        raise UsageError("A release needs --version.", "Give one such as 1.0.0, or add --dry-run.")
    if visibility not in (None, *get_args(Visibility)):
        raise UsageError(f"--visibility must be public or private, not {visibility!r}.")
    if not 0 <= episodes <= MOST_EPISODES:
        raise UsageError(f"--episodes must be from 0 to {MOST_EPISODES}, not {episodes}.")
    if dry_run and attests:
        raise UsageError("--attest is for a hosted release, and --dry-run makes none.", "Leave one of them out.")


def _variant_of(manifest: Manifest, asked: str | None) -> str:
    return manifest.variants[0].id if asked is None else variant_named(manifest, asked).id


def _carry_out(run: Releasing, saved: ReleaseRecord | None, confirm: plan.Confirm) -> Report:
    """The folder is left as it is until the preflight has passed."""
    obstacle, owns_the_folder = None, saved is None or saved is run.record or not saved.uploader
    try:
        with interruptible(), contextlib.closing(ImageHold()) as images:
            platform = _look_ahead(run, confirm)
            if saved and not owns_the_folder:
                _make_way(run, saved)
            owns_the_folder = True
            with run.step("preflight"):
                run.save()
            with run.step("build"):
                build(run)
                images.narrow_to(image for _, image in run.manifest.images())
            run.current = "preflight"
            if platform and preflight.claim_the_upload(run, platform):
                plan.require_someone_to_ask(run, platform, confirm)
            preflight.look_at_the_engine(run, platform)
            with run.step("certify"):
                certify_the_package(run, platform)
            if platform:
                _publish(run, platform, confirm)
    except (HaltError, BuildError, RefusedError, CannotJudgeError, KeyboardInterrupt, OSError) as error:
        obstacle = _note_the_stop(run, error)
    with uninterrupted():
        return conclude(run, obstacle, write=owns_the_folder)


def _look_ahead(run: Releasing, confirm: plan.Confirm) -> Platform | None:
    preflight.look_at_the_source(run)
    if run.options.dry_run:
        preflight.look_at_the_secrets(run, None)
        return None
    platform = run.platform = preflight.sign_in(run)
    preflight.look_at_the_platform(run, platform)
    if not preflight.same_version(run, platform):
        plan.require_someone_to_ask(run, platform, confirm)
    return platform


def _make_way(run: Releasing, saved: ReleaseRecord) -> None:
    aside, against = set_aside(run.folder, saved), run.options.against
    run.events.say(f"The release of {saved.name} {saved.version} is now in {aside}")
    if against and (given := Path(against).resolve()).is_relative_to(run.folder.resolve()):
        moved = aside / given.relative_to(run.folder.resolve())
        run.options = replace(run.options, against=str(moved) if moved.exists() else against)


def _publish(run: Releasing, platform: Platform, confirm: plan.Confirm) -> None:
    run.current = "verify" if "policies" in run.record.ended else "promotion" if run.record.coworld_id else "upload"
    plan.ask(run, platform, confirm)
    for step, carry_out in _HOSTED_STEPS.items():
        with run.step(step):
            carry_out(run, platform)


def _note_the_stop(run: Releasing, error: BaseException) -> str | None:
    """Return the report's obstacle. A failing check is none: it speaks for itself."""
    obstacle: str | None
    if isinstance(error, HaltError):
        failed, obstacle = error.report.exit_code(strict=run.options.strict) == 1, error.report.obstacle
        if error.consequence and not run.options.dry_run:
            run.warn(error.consequence)
    elif isinstance(error, BuildError | RefusedError | CannotJudgeError):
        failed, obstacle = not isinstance(error, CannotJudgeError), error.with_remedy
        for line in error.log.splitlines() if isinstance(error, BuildError) else ():
            run.events.say(line)
    else:
        failed, obstacle = False, disk_trouble(error) if isinstance(error, OSError) else INTERRUPTED
    run.states[run.current] = "failed" if failed else "stopped"
    return obstacle
