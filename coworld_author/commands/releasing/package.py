"""Builds a release's package, and notices when it is no longer the one that was uploaded."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from coworld_author.build.archives import image_id
from coworld_author.build.output import file_hash, file_hashes
from coworld_author.build.project import build_project
from coworld_author.commands.releasing.record import CERTIFICATION, REBUILT, digest_of
from coworld_author.commands.releasing.state import Releasing
from coworld_author.errors import UsageError
from coworld_author.evidence.output import LEDGER, OutputFolder
from coworld_author.hosted.release import load_built
from coworld_author.manifest.source import DIST

_NOT_SOURCE = {DIST, ".git", ".venv", "node_modules", "__pycache__"}


def build(run: Releasing) -> None:
    """Until the upload it always builds, since only a build knows all that goes into it. Docker's cache helps."""
    record = run.record
    with OutputFolder(run.folder / CERTIFICATION, CERTIFICATION, resume=True):
        if not record.coworld_id:
            _build_into(run, run.package)
            record.package = package_digest(run.package)
        elif record.sources != _sources_digest(run) or not _is_whole(run):
            _rebuild_the_uploaded(run)
    record.sources = _sources_digest(run)
    built = load_built(run.built_manifest).manifest
    assert built
    run.manifest = built


def package_digest(folder: Path) -> str:
    """The manifest names each image by its content, so this covers the images too."""
    return digest_of({name: digest for name, digest in file_hashes(folder).items() if not name.startswith(".")})


def _build_into(run: Releasing, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    build_project(run.source, folder, version=run.options.version, progress=run.events.say, takes_built=True)


def _is_whole(run: Releasing) -> bool:
    if package_digest(run.package) != run.record.package:
        return False
    built = load_built(run.built_manifest).manifest
    assert built
    still_needed = [player.image for player in built.player if player.id not in run.record.policies]
    return all(image_id(image, run.commands) for image in still_needed if image and "@" not in image)


def _rebuild_the_uploaded(run: Releasing) -> None:
    run.events.say("The project or its package has changed since the upload; building again to compare")
    rebuilt = run.folder / REBUILT
    try:
        _build_into(run, rebuilt)
        if package_digest(rebuilt) != run.record.package:
            raise UsageError(
                f"{run.title} was uploaded as {run.record.coworld_id}, and the project now builds another package.",
                "A version cannot be replaced. Give a new --version, or go back to the sources that were uploaded.",
            )
        shutil.rmtree(run.package, ignore_errors=True)
        rebuilt.rename(run.package)
    finally:
        shutil.rmtree(rebuilt, ignore_errors=True)


def _sources_digest(run: Releasing) -> str:
    """It only spares a rebuild after the upload, so it may see a change where there is none."""
    services = run.source.compose.services if run.source.compose else ()
    project = run.project.resolve()
    contexts = {Path(service.recipe.context).resolve() for service in services if service.recipe}
    roots = [project, *sorted(context for context in contexts if not context.is_relative_to(project))]
    return digest_of([(os.path.relpath(file, project), _hash(file)) for root in roots for file in _files(root)])


def _hash(file: Path) -> str | None:
    try:
        return file_hash(file)
    except OSError:
        return None


def _files(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root):
        kept = (name for name in folders if name not in _NOT_SOURCE and not os.path.exists(Path(folder, name, LEDGER)))
        folders[:] = sorted(kept)
        yield from (Path(folder, name) for name in sorted(names))
