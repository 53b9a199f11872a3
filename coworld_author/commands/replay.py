"""Serves a saved replay in its game's viewer: the static bundle, or the game itself in replay mode."""

import asyncio
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from coworld_author.analysis.causes import log_exhibit
from coworld_author.commands.interruption import run_to_the_end
from coworld_author.commands.preparation import Preparation, require_playable
from coworld_author.commands.session import Session, failure, output_for
from coworld_author.defaults import DEFAULT_TIMEOUT_SECONDS, require_positive
from coworld_author.errors import UsageError
from coworld_author.evidence.episode import REPLAY, replay_server_log
from coworld_author.evidence.folder import EPISODES
from coworld_author.evidence.unpacking import DamagedError, unpacked_chunks
from coworld_author.harness.events import Listener
from coworld_author.harness.scenario import RunContext
from coworld_author.harness.servers import serve_replay
from coworld_author.judge.declaration import Case
from coworld_author.manifest.package_files import inspect_path, viewer_fault
from coworld_author.manifest.settings import load_settings
from coworld_author.manifest.source import load_source
from coworld_author.manifest.text import printable
from coworld_author.runtimes.interface import LOOPBACK
from coworld_author.runtimes.registry import RuntimeChoice

_GIVE_A_REPLAY = "Give the `replay` file that `run` printed, or its episode's folder."


def replay(
    path: str | os.PathLike[str],
    replay_path: str | os.PathLike[str],
    *,
    on_ready: Callable[[str], None],
    runtime: RuntimeChoice = "auto",
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
    progress: Listener | None = None,
) -> None:
    """Give `on_ready` the viewer's address, then serve it until a signal raises `KeyboardInterrupt`."""
    require_positive(timeout_seconds=timeout_seconds)
    source, file = load_source(Path(path)), _replay_file(os.fspath(replay_path))
    settings = load_settings(source.project)
    require_playable(Case("run", source, settings))
    assert source.manifest
    with tempfile.TemporaryDirectory(prefix="coworld-author-") as scratch:
        session = Session("run", source, settings, output_for(source, scratch), progress)
        with session.collecting():
            file = _as_the_game_wrote_it(file, session.output.path)
            if source.manifest.game.replay_viewer:
                _serve_the_bundle(session.preparation, file, on_ready)
            else:
                session.preparation.prepare(runtime, seated=())
                _serve_the_game(session.context(timeout_seconds, None), session.output.path, file, on_ready)
        session.close_or_raise()


def _replay_file(given: str) -> Path:
    if "://" in given:
        raise UsageError(
            "A replay is read from this machine, not from a URL.", "Download it, and give the file's path."
        )
    path = Path(given)
    if os.path.isdir(path):
        found = [path / REPLAY] if os.path.isfile(path / REPLAY) else sorted(path.glob(f"{EPISODES}/*/{REPLAY}"))
        if len(found) != 1:
            remedy = f"Choose one, such as {printable(str(found[0]))}." if found else _GIVE_A_REPLAY
            raise UsageError(f"{printable(given)} holds {f'{len(found)} replays' if found else 'no replay'}.", remedy)
        path = found[0]
    facts = inspect_path(path)
    if fault := facts.absence() or (None if facts.size else "is empty"):
        raise UsageError(f"The replay {printable(str(path))} {fault}.", _GIVE_A_REPLAY)
    return path


def _as_the_game_wrote_it(file: Path, scratch: Path) -> Path:
    """Only a name that says so marks compression added afterwards; a game may compress its own replay."""
    if file.suffix not in (".gz", ".z"):
        return file
    try:
        with (scratch / REPLAY).open("wb") as unpacked:
            unpacked.writelines(unpacked_chunks(file, strict=True))
    except DamagedError as error:
        raise UsageError(f"The replay {printable(str(file))} is damaged: {error}.", "Fetch it again.") from None
    return scratch / REPLAY


def _serve_the_bundle(preparation: Preparation, file: Path, on_ready: Callable[[str], None]) -> None:
    from coworld_author.browser.viewer_host import ViewerHost

    built = preparation.build(with_images=False)
    assert built.manifest and built.manifest.game.replay_viewer
    if built.viewer_bundle is None:
        raise UsageError(
            "The manifest names its replay viewer by a digest, so the viewer is not on this machine.",
            "Give the game's project or its dist/ folder, or watch the episode on the platform.",
        )
    if fault := viewer_fault(built.viewer_bundle):
        raise failure(f"The replay viewer's bundle {fault}.", "Build it again with `coworld-author build`.")
    compress = built.manifest.game.replay_viewer.replay_compression == "gzip"
    # Every viewer reads from its own origin, where the official tool puts the replay too.
    host = ViewerHost(built.viewer_bundle.path, file, compress=compress, origin="own")

    async def serve() -> None:
        async with host:
            on_ready(host.url)
            await asyncio.Event().wait()

    run_to_the_end(serve())


def _serve_the_game(context: RunContext, folder: Path, file: Path, on_ready: Callable[[str], None]) -> None:
    async def visit(port: int) -> None:
        on_ready(f"http://{LOOPBACK}:{port}/client/replay")
        await asyncio.Event().wait()

    probe = run_to_the_end(serve_replay(context, folder, over_http=False, visitor=visit, replay=file))
    raise failure(
        f"The game did not serve this replay: {probe.detail}.",
        "Check that this version of this game wrote it.",
        [log_exhibit("Game log", (folder / replay_server_log("file")).read_text(errors="replace"))],
    )
