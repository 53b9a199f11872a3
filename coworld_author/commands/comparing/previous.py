"""Finds what `--against` names, and keeps a copy of it, since this run may overwrite the original."""

import contextlib
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from coworld_author.build.project import DEFAULT_VERSION
from coworld_author.commands.comparing.revision import write_revision
from coworld_author.errors import CannotJudgeError, CoworldAuthorError, UsageError
from coworld_author.evidence.browser import BROWSER_RECORD
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.folder import MANIFEST_COPY, RUN_RECORD, Evidence
from coworld_author.evidence.output import PACKAGE
from coworld_author.evidence.previous import Part, PreviousRecord
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.package_files import pack_player
from coworld_author.manifest.source import ManifestSource, load_source, manifests_in, source_from_bytes
from coworld_author.manifest.text import printable, quoted

_FORMS = "Give a built or downloaded manifest, an earlier output folder, or a git revision of the project."
_DOWNLOADED_IMAGES = "coworld_images.json"
# For each part, the kinds of an earlier run's episodes that can play it, best first.
_STAND_INS = {
    Part.PREVIOUS: (Kind.ORDINARY, Kind.COMPAT, Kind.SMOKE),
    Part.PREVIOUS_AGAIN: (Kind.CONTROL, Kind.SEEDED),
    Part.PREVIOUS_RESEEDED: (Kind.RESEEDED,),
}


@dataclass
class Previous:
    record: PreviousRecord
    source: ManifestSource
    package: Path
    """Holds its player files, once it is built."""
    places: dict[str, str] = field(default_factory=dict)
    """For an image, the id that it had in an earlier run, or the address that it can be pulled from."""
    recordings: dict[Part, Episode] = field(default_factory=dict)
    is_earlier_run: bool = False

    @property
    def manifest(self) -> Manifest:
        assert self.source.manifest
        return self.source.manifest


@contextlib.contextmanager
def previous_version(against: str, current: ManifestSource) -> Iterator[Previous]:
    with tempfile.TemporaryDirectory(prefix="coworld-author-", ignore_cleanup_errors=True) as scratch:
        try:
            previous = _find(against, current, Path(scratch))
        except OSError as error:
            raise CannotJudgeError(
                printable(f"--against {against} cannot be read and copied: {error}."),
                "Check that you may read it, and that the disk has room.",
            ) from None
        yield previous


def _find(against: str, current: ManifestSource, scratch: Path) -> Previous:
    """A path is tried first. Raises `UsageError` for what is neither a version of a game nor a revision."""
    path, name = Path(against), printable(against)
    if not against.strip():
        raise UsageError("--against needs the previous version.", _FORMS)
    folder = path.parent if path.name in (RUN_RECORD, MANIFEST_COPY) else path
    if os.path.exists(path) and os.path.isfile(folder / RUN_RECORD):
        return _of_an_earlier_run(name, folder, scratch)
    if os.path.isfile(path) or (os.path.isdir(path) and manifests_in(path)):
        return _of_a_manifest(name, name, load_source(path), current, scratch)
    home = current.project or current.folder
    if home is None or (revision := write_revision(home, against, scratch)) is None:
        problem = "holds no manifest and no evidence" if os.path.exists(path) else "does not exist"
        raise UsageError(f"--against {name}: that path {problem}, and the project has no such git revision.", _FORMS)
    label, project = f"commit {revision.commit[:12]}", revision.project
    # In a repository of several games, the file's name tells which one is meant.
    same = project / current.path.name if current.path and current.is_template else None
    found = [same] if same and same.is_file() else manifests_in(project) if project.is_dir() else []
    if len(found) != 1:
        raise UsageError(f"--against {name}: {label} does not hold this project's manifest.", _FORMS)
    previous = _of_a_manifest(name, label, load_source(found[0]), current, scratch)
    previous.record.version = previous.record.version or revision.version
    return previous


def _record(given: str, label: str, source: ManifestSource) -> PreviousRecord:
    if source.manifest is None:
        problem = next(iter(source.problems), None)
        raise UsageError(
            f"--against {given}: its manifest cannot be read. {problem.message if problem else ''}", _FORMS
        )
    version = source.manifest.game.version
    version = None if version == DEFAULT_VERSION else version
    return PreviousRecord(given=given, label=label, version=version, manifest=source.document)


def _of_a_manifest(given: str, label: str, source: ManifestSource, current: ManifestSource, scratch: Path) -> Previous:
    previous = Previous(_record(given, label, source), source, scratch / PACKAGE)
    assert source.path and source.folder
    if source.is_template:
        if current.path and source.path.resolve() == current.path.resolve():
            raise UsageError(f"--against {given} is the project that is being certified.", "Try --against HEAD.")
        return previous
    _keep_player_files(previous, source.folder)
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):  # Only a download has this file.
        listed = json.loads((source.folder / _DOWNLOADED_IMAGES).read_bytes())["images"]
        previous.places = {str(entry["local_image"]): str(entry["public_image_uri"]) for entry in listed}
    return previous


def _of_an_earlier_run(given: str, folder: Path, scratch: Path) -> Previous:
    evidence = Evidence.load(folder)
    if not (folder / MANIFEST_COPY).is_file():
        raise UsageError(f"--against {given}: that run ended before it had built the game.", _FORMS)
    source = source_from_bytes((folder / MANIFEST_COPY).read_bytes(), str(folder / MANIFEST_COPY))
    label = f"the run of {evidence.run.started}" if evidence.run.started else given
    previous = Previous(_record(given, label, source), source, scratch / PACKAGE, is_earlier_run=True)
    previous.places = {image.reference: image.id for image in evidence.run.images or () if image.id}
    own = [*evidence.episodes, *(each for each in evidence.compared if each.name == Part.NEW.episode())]
    usable = [each for each in own if each.record.ending == Ending.FINISHED and not each.damage]
    for part, kinds in _STAND_INS.items():
        if found := next((each for kind in kinds for each in usable if kind in each.record.kinds), None):
            usable.remove(found)
            unwanted = shutil.ignore_patterns(BROWSER_RECORD, "screenshots")
            previous.recordings[part] = Episode(shutil.copytree(found.folder, scratch / part, ignore=unwanted))
    if previous.manifest.game_hosted:
        # A manifest that was already built was played from its own folder.
        played = Path(*evidence.run.invocation[2:3])
        homes = [folder / PACKAGE, played.parent, played, played / "dist"]
        digests = _played_digests(own)
        home = next((home for home in homes if _holds(home, previous.manifest, digests)), None)
        if home is None:
            previous.record.players_problem = "The old player files are no longer as that run played them."
        else:
            _keep_player_files(previous, home)
    return previous


def _played_digests(episodes: list[Episode]) -> set[str]:
    documents = (each.json("player_seats.json") for each in episodes if not each.damage)
    with contextlib.suppress(LookupError, TypeError):
        return {seat["content_hash"] for each in documents if each for seat in each.value["seats"]}
    return set()


def _holds(home: Path, manifest: Manifest, digests: set[str]) -> bool:
    seated = {seat.player_id for seat in manifest.certification.players}
    try:
        packed = [pack_player(home / each.file) for each in manifest.player if each.file and each.id in seated]
    except CoworldAuthorError:
        return False
    return all(f"sha256:{hashlib.sha256(data).hexdigest()}" in digests for data in packed)


def _keep_player_files(previous: Previous, home: Path) -> None:
    for player in previous.manifest.player:
        if player.file:
            try:
                packed = pack_player(home / player.file)
            except CoworldAuthorError:
                previous.record.players_problem = (
                    f"The old player file {quoted(player.file)} is not beside its manifest; "
                    "`coworld download` fetches it."
                )
                return
            (previous.package / player.file).parent.mkdir(parents=True, exist_ok=True)
            (previous.package / player.file).write_bytes(packed)
