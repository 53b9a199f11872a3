"""Whether the release is the package that was certified here."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from coworld_author.checks.hosted.common import hosted_check, of_the_release
from coworld_author.evidence.hosted_record import Gap, HostedRecord, PackageRecord
from coworld_author.evidence.hosted_shapes import Image
from coworld_author.evidence.terms import Need
from coworld_author.judge.declaration import Case, Outcome, Seen, Skip, Unchecked, fail, warn
from coworld_author.manifest.base import JsonPath, is_digest
from coworld_author.manifest.model import ROLE_SECTIONS
from coworld_author.manifest.text import counted, dotted, shortened
from coworld_author.report.record import Exhibit

_SHOWN = 8
_ABSENT = object()
_BUILT_TAG = re.compile(r":coworld-([0-9a-f]{12})$")


@dataclass(frozen=True)
class _Untraced:
    """Upload rewrote a value, and what it became cannot be traced back."""

    why: str


@hosted_check(
    "hosted.package",
    "The release is the package that was certified here",
    why="A package that was rebuilt, or patched after upload, is not the one that passed certification.",
    fix="Give the dist/coworld_manifest.json that was uploaded. If it changed since, certify and upload a new version.",
    needs={Need.PACKAGE},
)
@of_the_release
def package(case: Case, hosted: HostedRecord) -> Iterator[Outcome]:
    if hosted.manifest_path is None:
        yield Skip("No --manifest was given.")
    if hosted.package is None:
        return
    if case.source.manifest is None:
        yield Unchecked("The release's manifest has a shape that this version cannot read.")
        return
    here, released = hosted.package, case.source.manifest.model_dump(mode="json", exclude_none=True)
    traced, differing, repacked, untraced = 0, [], [], []
    for path, ours, theirs in _differences(here.document, released, ()):
        same = _same_after_upload(here, path, ours, theirs)
        if isinstance(same, _Untraced):
            untraced.append(Unchecked(f"{dotted(path)} could not be compared: {same.why}."))
        elif same:
            traced += 1
        elif ours in here.folders:
            repacked.append(ours)
        else:
            differing.append(f"{dotted(path)}: {_shown(ours)} here, {_shown(theirs)} hosted")
    if differing:
        exhibit = Exhibit(label="The first differences", text="\n".join(differing[:_SHOWN]))
        yield fail(f"The release differs from {here.name} in {counted(len(differing), 'place')}.", exhibits=[exhibit])
        return
    for folder in dict.fromkeys(repacked):
        yield warn(f"{folder} packs to another digest than the release has: its files differ, or the zlib used does.")
    yield from untraced
    matching = "The rest of the manifest" if untraced or repacked else "The manifest"
    yield Seen(f"{matching} matches {here.name}, with {counted(traced, 'image or file reference')} traced.")


def _differences(ours: Any, theirs: Any, path: JsonPath) -> Iterator[tuple[JsonPath, Any, Any]]:
    rewritten_whole = path[:1] == ("reporter",) and len(path) == 2
    if isinstance(ours, dict) and isinstance(theirs, dict) and not rewritten_whole:
        for key in ours | theirs:
            if path or key not in ("$schema", "apiVersion"):
                yield from _differences(ours.get(key, _ABSENT), theirs.get(key, _ABSENT), (*path, key))
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        for index, pair in enumerate(zip(ours, theirs, strict=True)):
            yield from _differences(*pair, (*path, index))
    elif ours != theirs:
        yield path, ours, theirs


def _same_after_upload(here: PackageRecord, path: JsonPath, ours: Any, theirs: Any) -> bool | _Untraced:
    if path[0] == "reporter" and isinstance(ours, dict) and "wasm" in ours:
        return _Untraced("upload replaces a reporter by a reference that does not show its code")
    if not (isinstance(ours, str) and isinstance(theirs, str)):
        return False
    in_a_role = path[:2] in (("game", "runnable"), ("game", "task_environments")) or path[0] in ROLE_SECTIONS
    if path[-1] == "image" and in_a_role:
        return _same_image(here, ours, theirs)
    if (path[::2] == ("player", "file") or path == ("game", "replay_viewer", "bundle")) and not is_digest(ours):
        if ours not in here.digests:
            return _Untraced(f"{ours} is not beside the manifest, or cannot be packed")
        return here.digests[ours] == theirs if is_digest(theirs) else _Untraced("the release gives no digest for it")
    return False


def _same_image(here: PackageRecord, ours: str, theirs: str) -> bool | _Untraced:
    if theirs not in here.images:
        return _Untraced("the platform's record of the image was not collected; run `verify` again")
    image = here.images[theirs].read(Image)
    if isinstance(image, Gap):
        return _Untraced(image.cause)
    if ours.startswith("img_") and image.id:
        return ours == image.id
    tag = _BUILT_TAG.search(ours)
    if tag is None:
        return _Untraced("its tag does not hold the image's id, as one from `coworld-author build` does")
    if not image.client_hash.startswith("sha256:"):
        return _Untraced("the platform's record does not hold the image's id")
    return image.client_hash.startswith(f"sha256:{tag[1]}")


def _shown(value: Any) -> str:
    return "absent" if value is _ABSENT else shortened(json.dumps(value, ensure_ascii=False), 80)
