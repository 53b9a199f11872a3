"""Collects what is needed to compare a release with the package that was built here."""

import hashlib
from pathlib import Path

from coworld_author.errors import UsageError
from coworld_author.evidence.hosted_record import PackageRecord
from coworld_author.hosted.client import Client, route
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.player_files import pack_player
from coworld_author.manifest.source import DIST, MANIFEST_NAME, ManifestSource, load_source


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
    for reference in filter(
        None, [viewer.bundle if viewer else None, *(player.file for player in built.manifest.player)]
    ):
        try:
            packed = pack_player(built.folder / reference)  # Upload zips a viewer's folder as it does a player's.
        except UsageError:
            continue
        package.digests[reference] = f"sha256:{hashlib.sha256(packed).hexdigest()}"
        if (built.folder / reference).is_dir():
            package.folders.append(reference)
    return package


async def fetch_images(client: Client, package: PackageRecord, released: Manifest) -> None:
    for image in sorted({image for _, image in released.images() if image.startswith("img_")}):
        package.images[image] = await client.get(route("v2", "container_images", image))
