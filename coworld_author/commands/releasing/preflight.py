"""Looks first for what would stop a release later. Nothing here changes anything on the platform."""

import contextlib
import os
import re
import tempfile
from collections.abc import Sequence
from functools import partial

from packaging.version import InvalidVersion, Version

from coworld_author.build.archives import CANNOT_PUSH, CANNOT_PUSH_REMEDY, image_id, writes_an_index
from coworld_author.build.project import pinned_source_urls
from coworld_author.commands.interruption import run_to_the_end
from coworld_author.commands.releasing.record import digest_of
from coworld_author.commands.releasing.state import Platform, Releasing
from coworld_author.commands.verify import verify
from coworld_author.errors import CannotJudgeError, UsageError
from coworld_author.evidence.hosted_record import Gap, HostedRecord
from coworld_author.evidence.hosted_shapes import Certification, Identity, League, Release
from coworld_author.hosted import catalogue
from coworld_author.hosted.catalogue import Login, required
from coworld_author.hosted.client import Client, route
from coworld_author.hosted.credentials import find_token
from coworld_author.hosted.official import OfficialCli
from coworld_author.hosted.official_install import official_python
from coworld_author.hosted.release import fetch_league, identify
from coworld_author.manifest.model import name_key
from coworld_author.manifest.text import some_of
from coworld_author.report.record import Status

_COMMIT = re.compile(r"/(?:tree|blob)/([0-9a-f]{40})\b")
# An upload certifies locally and pushes images, so a short wait for hosted work must not cut it off.
_LEAST_CALL_SECONDS = 3600.0


def look_at_the_source(run: Releasing) -> None:
    """A `source_url` is pinned to a commit for good, so that commit must be one that others can read."""
    urls = {role.source_url for _, role in run.manifest.roles() if role.source_url}
    git = partial(run.commands.git, run.project)
    pinned = pinned_source_urls(urls, run.project, run.commands)
    commits = {found[1] for url in urls if (found := _COMMIT.search(pinned.get(url, url)))}
    if pinned and git("status", "--porcelain", "--untracked-files=no", "--", "."):
        run.warn("The project has uncommitted changes, which the commit in its source_url lacks.")
    # A workflow's checkout of a tag has no remote branches, but its commit came from the remote.
    for commit in sorted(commits - {os.environ.get("GITHUB_SHA")}):
        if git("for-each-ref", "--count=1", f"--contains={commit}", "refs/remotes") == "":
            problem = f"source_url would name the commit {commit[:12]}, which is on no remote branch."
            if not (run.options.dry_run or run.record.uploader):
                raise UsageError(problem, "Push it, or run `git fetch` if it has been pushed.")
            run.warn(problem)


def sign_in(run: Releasing) -> Platform:
    options, record = run.options, run.record
    login, hosted = Login(options.server, find_token(options.server)), HostedRecord(server=options.server)
    run_to_the_end(login.ask(lambda client: identify(client, hosted)))
    assert hosted.identity
    who = required("Your identity", hosted.identity, Identity)
    seconds = max(options.wait_seconds, _LEAST_CALL_SECONDS)
    cli = OfficialCli(official_python(run.events.say), options.server, login.token, run.folder, seconds)
    cli.await_earlier_call()
    platform = Platform(login, cli, who, [])
    list_versions(run, platform)
    if record.uploader not in (None, uploader_of(platform)) and same_version(run, platform):
        raise UsageError(
            f"The release of {run.title} was begun by another user, and its episodes would be paid for again.",
            "Sign in as that user.",
        )
    return platform


def uploader_of(platform: Platform) -> str:
    return digest_of(platform.who.payer)[:16]


def list_versions(run: Releasing, platform: Platform) -> None:
    platform.versions = platform.ask(lambda client: catalogue.versions_of(client, run.record.name))


def as_version(version: str) -> Version:
    with contextlib.suppress(InvalidVersion):
        return Version(version)
    return Version("0.dev0")


def same_version(run: Releasing, platform: Platform) -> Release | None:
    """The platform's release with our version, however that is spelt."""
    return next(
        (each for each in platform.versions if as_version(each.version) == as_version(run.record.version)), None
    )


def look_at_the_platform(run: Releasing, platform: Platform) -> None:
    record = run.record
    stored = _look_at_the_owner(run, platform)
    record.visibility = visibility_for(run.record.name, run.options.visibility, platform.versions)
    look_at_the_secrets(run, stored)
    if league := run.options.league:
        _look_at_the_league(run, platform, league)
    if newer := newer_canonical(run, platform):
        run.warn(f"The canonical version is {newer.version}, which is later than {record.version}.")
    if record.coworld_id:
        path = route("v2", "coworlds", record.coworld_id, "certification")
        state = platform.ask(lambda client: client.get(path))
        if state.gap and state.gap.kind == "absent" and not same_version(run, platform):
            raise UsageError(
                f"{run.folder} records the upload {record.coworld_id}, which {record.server} does not have.",
                "Sign in as the user who uploaded it, or choose another --output-dir to begin again.",
            )
        read = state.read(Certification)
        platform.retries_certification = isinstance(read, Certification) and read.failed_on_the_platform


def newer_canonical(run: Releasing, platform: Platform) -> Release | None:
    ours = as_version(run.record.version)
    return next((each for each in platform.versions if each.canonical and as_version(each.version) > ours), None)


def visibility_for(name: str, asked: str | None, versions: Sequence[Release]) -> str:
    latest = max(versions, key=lambda each: (bool(each.canonical), as_version(each.version)), default=None)
    has = latest.visibility if latest else None
    if has and asked in (None, has):
        return has
    if asked and has is None:
        return asked
    if has == "public":
        raise UsageError(
            f"{name} is public already. Its later versions are too, and it cannot be made private.",
            "Give --visibility public, or give the game another name.",
        )
    if has:
        raise UsageError(
            f"{name} is {has}, and its later versions inherit that.",
            f"Give --visibility {has}. Only Softmax can make it public.",
        )
    raise UsageError(
        f"The first upload of {name} needs --visibility.", "Give private, or public, which cannot be taken back."
    )


def _look_at_the_owner(run: Releasing, platform: Platform) -> set[str] | None:
    """Return the names of the game's stored secrets, if they can be known. No list tells a Coworld's owner."""
    if not platform.versions:
        return set()
    known = max(platform.versions, key=lambda each: bool(each.canonical))
    stored = platform.ask(lambda client: catalogue.secret_names(client, known.id))
    if not isinstance(stored, Gap):
        return stored
    if stored.status == 403 and not run.record.coworld_id:
        raise UsageError(
            f"The name {known.name} belongs to another user, who uploaded it first.",
            "Sign in as that user, or change game.name.",
        )
    if not run.record.coworld_id:
        run.warn(f"It is not known whether the name {known.name} is yours: {stored.cause}.")
    return None


def look_at_the_secrets(run: Releasing, stored: set[str] | None) -> None:
    values = run.manifest.game.runnable.env.values()
    needed = {value.rpartition("/")[2] for value in values if value.startswith("secret://")}
    if missing := sorted(needed - {*run.options.secrets, *run.record.secrets, *(stored or ())}):
        if stored is not None:
            raise UsageError(
                f"The game needs the secret {some_of(missing)}, which the platform does not have.",
                f"Add --secret {missing[0]}=env:VARIABLE or --secret {missing[0]}=file:PATH.",
            )
        run.warn(f"The game needs the secret {some_of(missing)}: give --secret, unless the platform has it already.")


def _look_at_the_league(run: Releasing, platform: Platform, league_id: str) -> None:
    found = platform.ask(lambda client: fetch_league(client, league_id))
    league = required(f"The league {league_id}", found.league, League)
    if league.game.coworld_name and name_key(league.game.coworld_name) != name_key(run.record.name):
        raise UsageError(f"League {league.name} plays {league.game.coworld_name}, another game.", "Check --league.")
    if league.disabled_at:
        raise UsageError(f"League {league.name} has been disabled since {league.disabled_at}.", "Leave out --league.")


def look_at_the_engine(run: Releasing, platform: Platform | None) -> None:
    """After the build, because an image that the platform holds already is not pushed."""
    if run.record.coworld_id or writes_an_index(run.commands) is not False:
        return
    if platform is None:
        run.warn(f"{CANNOT_PUSH} {CANNOT_PUSH_REMEDY}")
        return
    tasks = (task.image for task in run.manifest.game.task_environments.values())
    images = {image for image in (*(image for _, image in run.manifest.images()), *tasks) if image[:4] != "img_"}
    stored = platform.ask(catalogue.stored_images)
    if unpushed := sorted(image for image in images if image_id(image, run.commands) not in stored):
        raise CannotJudgeError(f"{CANNOT_PUSH} The platform lacks {some_of(unpushed)}.", CANNOT_PUSH_REMEDY)


def claim_the_upload(run: Releasing, platform: Platform) -> bool:
    """If the version is on the platform, it must be this very package; the release then goes on from there."""
    record, there = run.record, same_version(run, platform)
    if record.coworld_id or there is None:
        return bool(record.coworld_id)
    with tempfile.TemporaryDirectory() as scratch:
        report = verify(
            there.id, manifest=run.built_manifest, server=record.server, select="hosted.package", output_dir=scratch
        )
    if report.obstacle:
        raise CannotJudgeError(f"{run.title} is on the platform, and could not be compared: {report.obstacle}")
    status = report.check("hosted.package").status
    # What cannot be traced through an upload is taken for ours only if we had begun one.
    if status == Status.FAIL or (status != Status.PASS and not record.uploader):
        differs = "another package" if status == Status.FAIL else "a package that cannot be shown to be this one"
        raise UsageError(
            f"The version {there.version} of {there.name} is taken: {there.id} is {differs}.", "Give a new --version."
        )
    run.events.say(f"{run.title} is on the platform already, as {there.id}")
    record.coworld_id, record.adopted, record.uploader = there.id, not record.uploader, uploader_of(platform)
    run.save()
    return True


async def release_now(client: Client, coworld_id: str) -> Release:
    return required(coworld_id, await client.get(route("v2", "coworlds", coworld_id)), Release)
