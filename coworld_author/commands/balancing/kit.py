"""All that another machine needs to play a study's episodes, but for the images. It holds no secret."""

import contextlib
import hashlib
import importlib.util
import os
import re
from dataclasses import dataclass
from pathlib import Path

from coworld_author._version import __version__
from coworld_author.commands.balancing.stage import Stage
from coworld_author.commands.session import Session
from coworld_author.commands.watching.files import files_in, scope_of
from coworld_author.errors import CannotJudgeError, UsageError
from coworld_author.evidence.terms import Capability
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.package_files import pack_player
from coworld_author.manifest.settings import SETTINGS_NAME, Settings

_LARGEST_KIT = 256 * 2**20
_ADDRESS = re.compile(r"(?:(?:tcp|tls|wss?)://)?(?:\[[0-9a-fA-F:.]+\]|[\w.-]+):\d{1,5}")


@dataclass(frozen=True)
class Kit:
    version: str
    runtime: str
    timeout: float
    # As JSON.
    manifest: bytes
    settings: str
    study: str
    players: dict[str, str]
    player_files: dict[str, bytes]
    images: dict[str, str]
    """Each image's id, by the name that the manifest or the command line gave it."""
    sources: dict[str, tuple[bytes, int]]
    """For a runtime with no images, the project's files, each with its mode."""
    manifest_path: str = ""
    """Among the sources."""


def require_a_cluster_can_play(address: str, manifest: Manifest, *, has_secrets: bool) -> None:
    if not _ADDRESS.fullmatch(address):
        raise UsageError("--scheduler takes a Dask scheduler's address.", "Write one such as tcp://10.0.0.5:8786.")
    if has_secrets:
        raise UsageError(
            "Secrets are not sent to a cluster, so --scheduler takes neither --secret-env nor --model.",
            "Leave them out, or play on this machine.",
        )
    if any(value.startswith("secret://") for value in manifest.game.runnable.env.values()):
        raise UsageError("Secrets are not sent to a cluster, and this game needs one.", "Play on this machine.")
    if importlib.util.find_spec("distributed") is None:
        raise CannotJudgeError("--scheduler needs Dask, which is an extra.", "Install coworld-author[dask].")


def _sources(session: Session, stage: Stage) -> list[Path]:
    """What a runtime with no images runs. Files of variables, and recorded replies, are never among them."""
    if Capability.IMAGES in stage.context.runtime.capabilities:
        return []
    files = files_in(scope_of(session.preparation.source, session.output.path))
    return sorted(file for file in files if os.path.isfile(file) and not re.search(r"^\.env|\.env$", file.name))


def game_digest(session: Session, stage: Stage) -> str:
    """It changes with anything that could change a score. A waiver or a note does not."""
    run, settings = session.run, session.preparation.settings_source.settings
    parts = [run.runtime, run.manifest_sha256, *(image.id for image in run.images or ())]
    parts += [settings.process.model_dump_json(), settings.game.model_dump_json()]
    parts += [seat.player.model_dump_json() for seat in stage.seats.values()]
    parts += [hashlib.sha256(pack_player(seat.file)).hexdigest() for seat in stage.seats.values() if seat.file]
    for file in _sources(session, stage):
        if file.name != SETTINGS_NAME and file.suffix != ".md" and not _is_our_output(file):
            with file.open("rb") as stream:
                parts.append(hashlib.file_digest(stream, "sha256").hexdigest())
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def _is_our_output(file: Path) -> bool:
    """Such as the file of `balance > report.txt`, which changes with every run."""
    with contextlib.suppress(OSError):
        return any(os.path.samestat(file.stat(), os.fstat(stream)) for stream in (1, 2))
    return False


def pack_kit(session: Session, stage: Stage) -> Kit:
    source, built = session.preparation.source, session.preparation.built
    assert built and source.path and source.folder
    settings, files = session.preparation.settings_source.settings, _sources(session, stage)
    if sum(file.stat().st_size for file in files) > _LARGEST_KIT:
        remedy = "List the large files in .gitignore, or use a runtime with images."
        raise CannotJudgeError("The project is past 256 MiB, which is the most that is sent to a cluster.", remedy)
    project, manifest = (source.project or source.folder).resolve(), source.folder.resolve() / source.path.name
    root = os.path.commonpath([project, *(file.parent for file in files)])
    # An absolute path must lead into the worker's copy too.
    workdir, *pythonpath = (
        os.path.relpath((project / path).resolve(), project)
        for path in (settings.process.workdir, *settings.process.pythonpath)
    )
    process = settings.process.model_copy(update={"workdir": workdir, "pythonpath": pythonpath})
    sent = Settings(process=process, game=settings.game, network=settings.network)
    return Kit(
        version=__version__,
        runtime=session.run.runtime,
        timeout=stage.context.timeout,
        manifest=built.data,
        settings=sent.model_dump_json(exclude_unset=True),
        study=stage.record.model_dump_json(),
        players={name: seat.player.model_dump_json(exclude_unset=True) for name, seat in stage.seats.items()},
        player_files={name: pack_player(seat.file) for name, seat in stage.seats.items() if seat.file},
        images={image.reference: image.id for image in session.run.images or ()},
        sources={os.path.relpath(file, root): (file.read_bytes(), file.stat().st_mode & 0o777) for file in files},
        manifest_path=os.path.relpath(manifest, root) if files else "",
    )
