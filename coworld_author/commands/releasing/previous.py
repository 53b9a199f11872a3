"""Finds the last release to certify against: in an earlier release's folder, on the platform, or under a git tag."""

import contextlib
import hashlib
import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.version import Version

from coworld_author.build.archives import image_id
from coworld_author.commands.comparing.revision import version_in
from coworld_author.commands.releasing.package import package_digest
from coworld_author.commands.releasing.preflight import as_version, same_version
from coworld_author.commands.releasing.record import CERTIFICATION, EARLIER, PREVIOUS, ReleaseRecord, read_record
from coworld_author.commands.releasing.state import Platform, Releasing
from coworld_author.errors import CannotJudgeError, UsageError
from coworld_author.evidence.folder import MANIFEST_COPY
from coworld_author.evidence.hosted_record import Gap, HostedRecord, PackageRecord
from coworld_author.evidence.hosted_shapes import Image, Release
from coworld_author.evidence.output import PACKAGE, RELEASE_RECORD, runs_folder
from coworld_author.hosted.client import Client, route
from coworld_author.hosted.release import fetch_images, fetch_release, hosted_source, load_built
from coworld_author.manifest.base import set_at
from coworld_author.manifest.compose import PLATFORM
from coworld_author.manifest.source import MANIFEST_NAME
from coworld_author.scaffold.choices import slug
from coworld_author.scaffold.lock import LOCK

_LARGEST_PLAYER = 2**30
_GIVE_IT = "give --against its output folder, its manifest or its git revision"


@dataclass(frozen=True)
class PreviousRelease:
    label: str | None = None
    coworld_id: str | None = None
    against: str | None = None
    """What to give `certify`."""
    gap: str | None = None
    """Why there may be a last release, and yet nothing to give."""


class _OutOfReachError(Exception):
    """Asking again would not help. The message is a clause."""


def last_release(run: Releasing, platform: Platform) -> Release | None:
    """The version that leagues play, or played until ours took its place."""
    ours = same_version(run, platform)
    others = [each for each in platform.versions if each is not ours]
    if not (ours and run.record.coworld_id):
        return next((each for each in others if each.canonical), None)
    if run.record.certified_with:
        return next((each for each in others if each.id == run.record.previous_id), None)
    earlier = [each for each in others if as_version(each.version) < as_version(ours.version)]
    return max(earlier, key=lambda each: (bool(each.canonical), as_version(each.version)), default=None)


def find_previous(run: Releasing, platform: Platform | None) -> PreviousRelease:
    last = last_release(run, platform) if platform else None
    if given := run.options.against:
        folder = Path(given)
        is_a_release = (folder / RELEASE_RECORD).is_file()
        return PreviousRelease(
            given, last.id if last else None, _to_compare(folder / CERTIFICATION) if is_a_release else given
        )
    if platform is None:
        for record, folder in _kept_releases(run):
            if record.canonical and as_version(record.version) != as_version(run.record.version):
                return PreviousRelease(
                    f"{record.version} ({record.coworld_id})", record.coworld_id, _to_compare(folder)
                )
        # Only in a generated project is a plain tag known to be a release of this game.
        tags = _release_tags(run, plain=(run.project / LOCK).is_file())
        if latest := max(tags.keys() - {as_version(run.record.version)}, default=None):
            return PreviousRelease(f"the git tag {tags[latest]}", against=tags[latest])
        run.warn(f"A dry run does not ask the platform for an earlier release. If there is one, {_GIVE_IT}.")
        return PreviousRelease()
    if last is None:
        return PreviousRelease()
    label = f"{last.version} ({last.id})"
    for record, folder in _kept_releases(run):
        if record.coworld_id == last.id:
            return PreviousRelease(label, last.id, _to_compare(folder))
    try:
        return PreviousRelease(label, last.id, str(platform.ask(lambda client: _download(run, client, last))))
    except _OutOfReachError as error:
        # The platform gives no private image back, so on a fresh machine only the source is left.
        if tag := _release_tags(run, plain=True).get(as_version(last.version)):
            return PreviousRelease(f"{label}, built from the git tag {tag}", last.id, tag)
        gap = f"The last release, {label}, could not be had: {error}. Tag its commit v{last.version}, or {_GIVE_IT}."
        return PreviousRelease(coworld_id=last.id, gap=gap)


def _to_compare(certification: Path) -> str:
    """One that played has recordings too."""
    return str(certification if (certification / MANIFEST_COPY).exists() else certification / PACKAGE / MANIFEST_NAME)


def _release_tags(run: Releasing, *, plain: bool) -> dict[Version, str]:
    """Those that begin with the game's name, as an adopted game's workflow has them, come before plain ones."""
    named = slug(run.record.name)
    listed = run.commands.git(run.project, "tag", "--list") or ""
    return {
        version: tag
        for prefix in (["", named] if plain else [named])
        for tag in listed.split()
        if tag.rpartition("-v")[0] == prefix and (version := version_in(tag))
    }


def _kept_releases(run: Releasing) -> list[tuple[ReleaseRecord, Path]]:
    """This game's uploads whose packages are still whole here, the latest first."""
    kept = []
    for path in (*(run.folder / EARLIER).glob(f"*/{RELEASE_RECORD}"), *runs_folder().glob(f"*/{RELEASE_RECORD}")):
        with contextlib.suppress(UsageError, OSError):
            record, folder = read_record(path.parent), path.parent / CERTIFICATION
            ours = record and (record.name, record.server) == (run.record.name, run.record.server)
            if record and ours and record.coworld_id and _is_playable(run, record, folder / PACKAGE):
                kept.append((record, folder))
    return sorted(kept, key=lambda pair: as_version(pair[0].version), reverse=True)


def _is_playable(run: Releasing, record: ReleaseRecord, package: Path) -> bool:
    manifest = load_built(package / MANIFEST_NAME).manifest if package_digest(package) == record.package else None
    return bool(manifest and all(image_id(image, run.commands) for _, image in manifest.images()))


async def _download(run: Releasing, client: Client, last: Release) -> Path:
    """Not with `coworld download`, which does not sign in, and so cannot read a private release."""
    data = await fetch_release(client, HostedRecord(server=client.server, coworld_id=last.id))
    manifest = hosted_source(data, last.id).manifest if data else None
    if manifest is None:
        raise _OutOfReachError("its manifest has a shape that is not known")
    document: Any = manifest.model_dump(mode="json", by_alias=True, exclude_none=True)
    folder = run.folder / PREVIOUS
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    images = PackageRecord(name=last.id, document=None)
    await fetch_images(client, images, manifest)
    for path, reference in manifest.images():
        if path[0] in ("game", "player"):
            here = _image_here(run, reference, images.images[reference].read(Image))
            set_at(document, path, here)
    for entry, player in zip(document["player"], manifest.player, strict=True):
        if player.file:
            entry["file"] = await _player_file(client, last.id, player.file.removeprefix("sha256:"), folder)
    (folder / MANIFEST_NAME).write_text(json.dumps(document, indent=2) + "\n", encoding="ascii")
    return folder / MANIFEST_NAME


def _image_here(run: Releasing, reference: str, image: Image | Gap) -> str:
    if isinstance(image, Image) and image_id(image.client_hash, run.commands):
        return image.client_hash
    _require_an_answer(image)
    address = (image.public_image_uri if isinstance(image, Image) else None) or reference
    if address.startswith("img_"):
        raise _OutOfReachError("its images are private, and this engine does not have them")
    if not image_id(address, run.commands):
        run.events.say("Pulling an image of the last release")
        if run.commands.run(["docker", "pull", "--platform", PLATFORM, "--", address]).code != 0:
            raise _OutOfReachError("one of its images could not be pulled")
    return address


async def _player_file(client: Client, coworld_id: str, digest: str, folder: Path) -> str:
    name = f"player-{hashlib.sha256(digest.encode()).hexdigest()[:16]}"
    url = client.url(route("v2", "coworlds", coworld_id, "player-files", digest))
    if gap := await client.download(url, folder / name, _LARGEST_PLAYER):
        _require_an_answer(gap)
        raise _OutOfReachError(f"a player's file could not be read ({gap.cause})")
    with (folder / name).open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != digest:
            raise _OutOfReachError("a player's file does not match its digest")
    return name


def _require_an_answer(answer: object) -> None:
    """A passing outage must not let a version through that the last one's players cannot play."""
    if isinstance(answer, Gap) and answer.is_passing:
        raise CannotJudgeError(f"The last release could not be read: {answer.detail}.", "Try again later.")
