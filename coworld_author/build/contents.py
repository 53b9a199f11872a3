"""The files that go beside a built manifest: the viewer bundle, player files and reporter components."""

import errno
import shutil
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from coworld_author.build.commands import Commands
from coworld_author.build.errors import BuildError
from coworld_author.manifest import package_files
from coworld_author.manifest.base import is_digest
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.runnables import WasmReporter


def require_hook(manifest: Manifest, project: Path) -> None:
    """Refuse a viewer that cannot be built, before any time goes into images."""
    if _bundle(manifest) is not None and (
        fault := package_files.hook_fault(package_files.inspect_path(project / package_files.VIEWER_HOOK))
    ):
        raise BuildError(*fault)


def stage_contents(
    manifest: Manifest,
    project: Path,
    staging: Path,
    commands: Commands,
    progress: Callable[[str], None],
    *,
    is_built: bool,
) -> list[PurePosixPath]:
    """Write the contents into `staging`, and return the path of each within it."""
    outputs = []
    if (bundle := _bundle(manifest)) is not None:
        if is_built:
            _copy_viewer(project, staging, bundle)
        else:
            progress("Building the replay viewer")
            _build_viewer(project, staging, bundle, commands)
        outputs.append(PurePosixPath(bundle))
    # After the hook, which some projects also use to compile their players.
    for file in dict.fromkeys(player.file for player in manifest.player if player.file and not is_digest(player.file)):
        player = package_files.inspect_path(project / file, within=project)
        if fault := package_files.player_fault(player):
            raise BuildError(f"The player file {file} {fault}.", package_files.PLAYER_REMEDY)
        _copy(player, staging / file)
        outputs.append(PurePosixPath(file))
    for wasm in (PurePosixPath(entry.wasm) for entry in manifest.reporter if isinstance(entry, WasmReporter)):
        # A component that is not here may be put beside the built manifest by a step of the author's own.
        component = package_files.inspect_path(project / wasm, within=project)
        if component.kind == "file" and not wasm.is_absolute() and ".." not in wasm.parts:
            _copy(component, staging / wasm)
            outputs.append(wasm)
    return outputs


def _bundle(manifest: Manifest) -> str | None:
    viewer = manifest.game.replay_viewer
    return None if viewer is None or is_digest(viewer.bundle) else viewer.bundle


def _copy_viewer(package: Path, staging: Path, bundle: str) -> None:
    viewer = package_files.inspect_path(package / bundle, within=package)
    if fault := package_files.viewer_fault(viewer):
        raise BuildError(f"The viewer bundle {bundle} {fault}.", "Put it beside the manifest, with its index.html.")
    _copy(viewer, staging / bundle)


def _build_viewer(project: Path, staging: Path, bundle: str, commands: Commands) -> None:
    if "\0" in bundle:
        raise BuildError("game.replay_viewer.bundle holds a NUL character.", "Remove it.")
    try:
        hook = commands.run([str(project / package_files.VIEWER_HOOK), str(staging / bundle)], cwd=project)
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOEXEC):
            raise
        raise BuildError(
            f"{package_files.VIEWER_HOOK} cannot be started: its first line does not name an installed interpreter.",
            "Begin it with `#!/bin/sh`, and save it with LF line ends and no byte order mark.",
        ) from error
    if hook.code != 0:
        raise BuildError(
            f"{package_files.VIEWER_HOOK} exited with status {hook.code}.",
            "Run it by hand from the project's folder, with an absolute path to fill as its argument.",
            log=hook.tail,
        )
    if fault := package_files.viewer_fault(package_files.inspect_path(staging / bundle, within=staging)):
        raise BuildError(
            f"After {package_files.VIEWER_HOOK} ran, the viewer bundle {bundle} {fault}.",
            "Make the script create the folder in its first argument, and copy index.html and its assets there.",
            log=hook.tail,
        )


def _copy(source: package_files.PathFacts, target: Path) -> None:
    if source.kind == "folder":
        target.mkdir(parents=True, exist_ok=True)
    for file in source.files:
        copy = target / file.relative_to(source.path)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file, copy)
