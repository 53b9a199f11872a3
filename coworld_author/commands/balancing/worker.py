"""What a cluster's worker runs. It keeps nothing between batches but images, so any worker can play any batch."""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from coworld_author._version import __version__
from coworld_author.commands.balancing.kit import Kit
from coworld_author.commands.balancing.stage import Stage
from coworld_author.errors import CannotJudgeError, CoworldAuthorError
from coworld_author.evidence.study import StudyRecord
from coworld_author.harness.scenario import RunContext, Seat
from coworld_author.manifest.runnables import Player
from coworld_author.manifest.settings import Settings
from coworld_author.manifest.source import load_source, source_from_bytes
from coworld_author.profile import resolve_profile
from coworld_author.runtimes.leases import Lease, sweep
from coworld_author.runtimes.registry import backend_named
from coworld_author.scenarios.study import NoModel

# The study ends its own waiting first. This only frees a worker whose study has gone.
_GRACE_SECONDS = 10

_arriving: dict[str, Lease] = {}
"""Where each image that is on its way is gathered."""


@dataclass(frozen=True)
class Reply:
    rows: Sequence[str] = ()
    """As JSON."""
    lacks: Sequence[str] = ()
    """The ids of the images that this worker needs first."""
    trouble: str | None = None
    """Why this worker cannot play."""
    worker: str = ""


def play_batch(kit: Kit, match_name: str, indices: Sequence[int], seconds: float) -> Reply:
    from distributed import get_worker

    try:
        with contextlib.ExitStack() as stack:
            reply = _play(kit, match_name, indices, seconds, stack)
    except CoworldAuthorError as error:
        reply = Reply(trouble=error.with_remedy)
    except OSError as error:
        reply = Reply(trouble=f"{error.strerror or error}.")
    return replace(reply, worker=get_worker().address)


def _play(kit: Kit, match_name: str, indices: Sequence[int], seconds: float, stack: contextlib.ExitStack) -> Reply:
    if kit.version != __version__:
        raise CannotJudgeError(f"It has coworld-author {__version__}.", f"Install {kit.version} there.")
    backend = stack.enter_context(contextlib.closing(backend_named(kit.runtime)()))
    images = {name: backend.local_image(image_id) for name, image_id in kit.images.items()}
    if lacking := {kit.images[name] for name, local in images.items() if local is None}:
        return Reply(lacks=sorted(lacking))
    sweep([backend])
    lease = Lease(plain_path=True)
    stack.callback(lease.release)
    for name, (data, mode) in kit.sources.items():
        _write(lease.folder / "sources" / name, data).chmod(mode)
    built, settings = source_from_bytes(kit.manifest, "manifest"), Settings.model_validate_json(kit.settings)
    source = load_source(lease.folder / "sources" / kit.manifest_path) if kit.sources else built
    backend.install(source, settings, lambda _: None)
    runtime = stack.enter_context(contextlib.closing(backend.open(source, settings)))
    manifest, seats = built.manifest, {}
    assert manifest
    runnable = manifest.game.runnable
    runnable = runnable.model_copy(update={"image": images.get(runnable.image, runnable.image)})
    manifest = manifest.model_copy(update={"game": manifest.game.model_copy(update={"runnable": runnable})})
    for number, (name, described) in enumerate(kit.players.items()):
        player = Player.model_validate_json(described)
        file = _write(lease.folder / "players" / str(number), kit.player_files[name]) if player.file else None
        seats[name] = Seat(player.model_copy(update={"image": images.get(player.image or "", player.image)}), file)
    profile, record = resolve_profile(manifest, settings.game), StudyRecord.model_validate_json(kit.study)
    context = RunContext(manifest, profile, runtime, set(runtime.capabilities), kit.timeout, network=settings.network)
    context.deadline = time.monotonic() + seconds + _GRACE_SECONDS
    match = next(match for match in record.matches if match.name == match_name)
    batch = asyncio.run(Stage(record, context, seats, NoModel()).play(match, indices))
    for played in batch:
        if played.could_not_start:
            raise CannotJudgeError(f"There, {played.row.problem}.", "Files that git ignores are not sent to it.")
    return Reply([played.row.model_dump_json() for played in batch])


def _write(path: Path, data: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


async def receive_part(transfer: str, part: bytes) -> None:
    if transfer not in _arriving:
        _arriving[transfer] = Lease()
    with (_arriving[transfer].folder / "image.tar").open("ab") as archive:
        await asyncio.to_thread(archive.write, part)


async def load_image(transfer: str, runtime: str, image_id: str) -> str | None:
    """Return what went wrong, if anything did."""
    lease = _arriving.pop(transfer)
    try:
        with contextlib.closing(backend_named(runtime)()) as backend:
            await asyncio.to_thread(backend.import_image, image_id, lease.folder / "image.tar")
    except CoworldAuthorError as error:
        return error.message
    finally:
        lease.release()
    return None
