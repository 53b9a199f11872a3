"""Collects what the platform says of the caller, the release and its league, and what to compare a release with."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from coworld_author.errors import CannotJudgeError, UsageError
from coworld_author.evidence.hosted_record import Gap, HostedRecord, LeagueRecord, PackageRecord, Reply
from coworld_author.evidence.hosted_shapes import Identified, Identity, ListedImage
from coworld_author.hosted.client import Client, route
from coworld_author.hosted.credentials import LOG_IN
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.package_files import pack_player
from coworld_author.manifest.source import DIST, MANIFEST_NAME, ManifestSource, load_source, source_from_bytes


async def identify(client: Client, hosted: HostedRecord) -> None:
    hosted.identity = await client.get("/whoami")
    who = hosted.identity.read(Identity)
    if isinstance(who, Gap) and hosted.identity.gap:
        remedy = "Try again later." if who.is_passing else "Check --server: Softmax's ends in /api."
        raise CannotJudgeError(f"No Observatory API answers at {client.server}: {who.detail}.", remedy)
    if isinstance(who, Identity) and who.is_anonymous:
        raise CannotJudgeError(f"{client.server} does not recognise the token.", LOG_IN)


async def fetch_release(client: Client, hosted: HostedRecord) -> bytes | None:
    """Fill in the release, and return its manifest."""
    hosted.release = reply = await client.get(route("v2", "coworlds", hosted.coworld_id))
    if reply.gap and not hosted.request_only:
        raise not_found(hosted.coworld_id, reply.gap, "`coworld list` shows your releases and their ids.")
    manifest = reply.value.pop("manifest", None) if isinstance(reply.value, dict) else None
    return None if manifest is None else json.dumps(manifest, indent=2, ensure_ascii=False).encode() + b"\n"


def not_found(name: str, gap: Gap, remedy: str) -> Exception:
    if gap.status in (404, 422):
        return UsageError(f"There is no {name}, or it is hidden from you: {gap.detail}.", remedy)
    return CannotJudgeError(f"{name} could not be read: {gap.detail}.", "Try again later." if gap.is_passing else None)


async def fetch_league(client: Client, league_id: str) -> LeagueRecord:
    base = route("v2", "leagues", league_id)
    league = await client.get(base)
    if league.gap and not league.gap.is_passing:
        league = await _from_the_list(client, league_id) or league
    if league.gap and league.gap.status in (404, 422):
        raise not_found(league_id, league.gap, "`coworld leagues` shows the leagues and their ids.")
    return LeagueRecord(id=league_id, league=league, owner_status=await client.get(f"{base}/owner-status"))


async def _from_the_list(client: Client, league_id: str) -> Reply | None:
    listing = await client.get_all(route("v2", "leagues"))
    if isinstance(leagues := listing.read(list[Identified]), Gap):
        return listing if leagues.is_passing else None
    ids = [league.id for league in leagues]
    return Reply(value=listing.value[ids.index(league_id)]) if league_id in ids else None


def hosted_source(data: bytes, coworld_id: str) -> ManifestSource:
    """The platform accepted it, so a key that our model lacks is passed over."""
    source = source_from_bytes(data, f"the manifest of {coworld_id}")
    if source.manifest or not isinstance(source.document, dict):
        return source
    document = json.loads(json.dumps(source.document))
    try:
        Manifest.model_validate(document)
    except ValidationError as error:
        for problem in error.errors():
            if problem["type"] == "extra_forbidden" or problem["input"] is None:
                _remove(document, problem["loc"])
    try:
        return ManifestSource(source.name, None, data, source.parsed, Manifest.model_validate(document))
    except ValidationError:
        return source


def _remove(node: Any, path: tuple[str | int, ...]) -> None:
    with suppress(LookupError, TypeError, AttributeError):
        for key in path[:-1]:
            node = node[key]
        node.pop(path[-1], None)


def load_built(path: Path) -> ManifestSource:
    """A built manifest, or the one in a project's dist/."""
    source = load_source(path / DIST / MANIFEST_NAME if (path / DIST / MANIFEST_NAME).is_file() else path)
    if source.is_template:
        raise UsageError(
            f"{source.name} is a template, and a release is uploaded from a built manifest.",
            f"Give the {DIST}/{MANIFEST_NAME} that you certified and uploaded.",
        )
    if source.manifest is None:
        raise UsageError(str(source.problems[0]), source.problems[0].remedy)
    return source


def describe_package(built: ManifestSource) -> PackageRecord:
    assert built.manifest and built.folder
    viewer = built.manifest.game.replay_viewer
    package = PackageRecord(name=built.name, document=built.manifest.model_dump(mode="json", exclude_none=True))
    references = [viewer.bundle if viewer else None, *(player.file for player in built.manifest.player)]
    for reference in filter(None, references):
        try:
            packed = pack_player(built.folder / reference)  # Upload zips a viewer's folder as it does a player's.
        except UsageError:
            continue
        package.digests[reference] = f"sha256:{hashlib.sha256(packed).hexdigest()}"
        if (built.folder / reference).is_dir():
            package.folders.append(reference)
    return package


async def fetch_images(client: Client, package: PackageRecord, released: Manifest) -> None:
    """A release names its images by id until it is published, and by a public address from then on."""
    listing = None
    for image in sorted({image for _, image in released.images()}):
        if image.startswith("img_"):
            package.images[image] = await client.get(route("v2", "container_images", image))
        else:
            listing = listing or await client.get_all(route("v2", "container_images"), {"limit": 200})
            package.images[image] = _published_as(image, listing)


def _published_as(address: str, listing: Reply) -> Reply:
    if isinstance(images := listing.read(list[ListedImage]), Gap):
        return Reply(gap=images)
    addresses, digests = [image.public_image_uri for image in images], [image.image_digest for image in images]
    if address in addresses:
        return Reply(value=listing.value[addresses.index(address)])
    digest = address.partition("@")[2]
    if digest and digest in digests:
        return Reply(value=listing.value[digests.index(digest)])
    return Reply(gap=Gap(kind="absent", detail="it is not among your images; sign in as the user who uploaded it"))
