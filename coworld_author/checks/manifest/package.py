"""The files around the manifest: the Compose file, player files, the viewer and reporter components."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from coworld_author.checks.manifest.common import content_check, failing, refused, warning
from coworld_author.judge.declaration import Blocked, Outcome, Skip, Unchecked, fail
from coworld_author.manifest.base import JsonObject, JsonPath, is_digest
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.package_files import PLAYER_REMEDY, hook_fault, player_fault, viewer_fault
from coworld_author.manifest.runnables import WasmReporter
from coworld_author.manifest.source import ManifestSource
from coworld_author.manifest.text import dotted, quoted


def _no_folder(source: ManifestSource) -> Unchecked:
    return Unchecked(f"{source.name} was not read from a folder, so its files cannot be found. Give its path.")


@content_check(
    "manifest.compose",
    "The template's images come from its Compose file",
    why="A build replaces {{MY_GAME_IMAGE}} with the linux/amd64 image of the Compose service `my-game`.",
    fix="Give compose.yaml a service, with `image` and `build`, for each placeholder.",
    stops="play",
)
def compose(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    if not source.is_template:
        yield Skip("A built manifest has no use for a Compose file.")
    elif (facts := source.files.compose if source.files else None) is None:
        yield Unchecked(f"There is no compose.yaml beside {source.name} to match its images with.")
    elif not facts.is_matched:
        yield Blocked("manifest.shape", source.name)
    else:
        yield from map(warning, facts.tolerated)
        yield from map(failing, facts.problems)
        if facts.unmatched and facts.has_include:
            yield Unchecked(f"{facts.name} includes other files, which only a build reads.")
        else:
            yield from map(failing, facts.unmatched)
        yield from (Unchecked(f"{unset} {unset.remedy}") for unset in facts.unset_variables)


@content_check(
    "manifest.player-files",
    "The bundled player files can be packed",
    why="A game-hosted player is uploaded from the file or folder that the manifest names.",
    fix=PLAYER_REMEDY,
    step="smoke-episode",
    stops="play",
)
def player_files(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    if not manifest.game_hosted:
        yield Skip("The players are images.")
    elif all(is_digest(player.file or "") for player in manifest.player):
        yield Skip("The player files are already uploaded.")
    elif source.files is None:
        yield _no_folder(source)
    for index, player in enumerate(manifest.player):
        if player.file and (facts := source.file_at("player", index, "file")) and (fault := player_fault(facts)):
            yield refused(
                f"The player file {quoted(player.file)} {fault}.",
                source.locate("player", index, "file"),
                "Write its path relative to the manifest, or create it." if facts.absence() else "",
            )


@content_check(
    "manifest.viewer-bundle",
    "The replay viewer's bundle is there, or can be built",
    why="A build runs tools/build_replay_viewer.sh to fill the bundle's folder, and upload sends that folder.",
    fix="Build again. The bundle needs an index.html at its root, no symbolic links, and at most 4,096 files "
    "that zip to 256 MiB.",
    step="replay-loadable",
    stops="build",
)
def viewer_bundle(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    viewer = manifest.game.replay_viewer
    if viewer is None:
        yield Skip("The game has no static replay viewer.")
    elif is_digest(viewer.bundle):
        yield Skip("The viewer bundle is already uploaded.")
    elif source.is_template and source.files and source.files.viewer_hook:
        if problem := hook_fault(source.files.viewer_hook):
            yield fail(*problem, location=source.locate("game", "replay_viewer"))
    elif source.viewer_bundle is None:
        yield _no_folder(source)
    elif fault := viewer_fault(source.viewer_bundle):
        location = source.locate("game", "replay_viewer", "bundle")
        yield refused(f"The viewer bundle {quoted(viewer.bundle)} {fault}.", location)


@content_check(
    "manifest.reporters",
    "Reporter components are present and described",
    why="Upload submits each wasm reporter, with its purpose, its world and its outputs.",
    fix="Give `attributes` a `purpose`, a `world`, and `outputs` that each have a `name`, `type` and `description`.",
    step="supporting-roles",
)
def reporters(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    if not manifest.reporter:
        yield Skip("The game has no reporters.")
    for index, reporter in enumerate(manifest.reporter):
        if isinstance(reporter, WasmReporter):
            yield from _component_outcomes(source, index, reporter.wasm)
            for path, expected in _attribute_faults(reporter.attributes):
                path = ("reporter", index, "attributes", *path)
                yield refused(f"`{dotted(path)}` must be {expected}.", source.locate(*path))


def _component_outcomes(source: ManifestSource, index: int, wasm: str) -> Iterator[Outcome]:
    facts = source.file_at("reporter", index, "wasm")
    if PurePosixPath(wasm).is_absolute():
        fault = "is an absolute path"
    elif facts is None:
        yield _no_folder(source)
        return
    elif facts.kind == "missing" and source.is_template:
        yield Unchecked(f"The reporter component {quoted(wasm)} is not built yet. Validate the built manifest.")
        return
    elif facts.kind == "file" and facts.size:
        return
    else:
        fault = facts.absence() or ("is empty" if facts.kind == "file" else "is not a file")
    yield refused(
        f"The reporter component {quoted(wasm)} {fault}.",
        source.locate("reporter", index, "wasm"),
        "Compile the component, and write its path relative to the manifest.",
    )


def _attribute_faults(attributes: JsonObject) -> Iterator[tuple[JsonPath, str]]:
    yield from _blank(attributes, (), "purpose", "world")
    outputs = attributes.get("outputs")
    if not isinstance(outputs, list) or not outputs:
        yield ("outputs",), "a list of one or more outputs"
        return
    for index, output in enumerate(outputs):
        if isinstance(output, dict):
            yield from _blank(output, ("outputs", index), "name", "type", "description")
        else:
            yield ("outputs", index), "an object"


def _blank(holder: JsonObject, path: JsonPath, *keys: str) -> Iterator[tuple[JsonPath, str]]:
    for key in keys:
        if not isinstance(holder.get(key), str) or not holder[key].strip():
            yield (*path, key), "a string that is not blank"
