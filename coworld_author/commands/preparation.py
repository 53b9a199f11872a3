"""Gets a project ready to play: a runtime, a built manifest, and its images."""

import contextlib
import hashlib
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from coworld_author.errors import CannotJudgeError, NotPlayableError, UnavailableError
from coworld_author.evidence.folder import MANIFEST_COPY, BuildRecord, Pointer, RunRecord
from coworld_author.evidence.output import PACKAGE, write_atomically
from coworld_author.evidence.terms import Capability, Need
from coworld_author.harness.events import Events
from coworld_author.judge.declaration import Case
from coworld_author.judge.engine import fault_before_play
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.settings import SettingsSource
from coworld_author.manifest.source import ManifestSource, load_source
from coworld_author.runtimes.interface import Backend, Runtime
from coworld_author.runtimes.leases import sweep
from coworld_author.runtimes.registry import RuntimeChoice, backend_named, capabilities_of, runtimes_to_try

SEE_VALIDATE = "`coworld-author validate` shows where."
_BUILT: ContextVar[Path | None] = ContextVar("built manifest", default=None)


@contextlib.contextmanager
def already_built(manifest: Path) -> Iterator[None]:
    """In this block, the run whose output folder holds this package plays it, and builds no other."""
    before = _BUILT.set(manifest)
    try:
        yield
    finally:
        _BUILT.reset(before)


def require_playable(case: Case) -> None:
    if check_id := fault_before_play(case):
        raise NotPlayableError(f"Nothing was played, because {check_id} fails.", SEE_VALIDATE)


def wants_a_gpu(manifest: Manifest) -> bool:
    """A GPU cannot be shared, so such episodes are played one at a time."""
    return any(role.resources and role.resources.requests.gpu for role in (manifest.game.runnable, *manifest.player))


def _uses(manifest: Manifest, seated: Collection[str] | None, supplied: Sequence[str]) -> dict[str, list[Pointer]]:
    """Where the manifest names each image that is needed. A supplied one has an empty pointer."""
    playing = {("player", index) for index, player in enumerate(manifest.player) if player.id in (seated or ())}
    uses: dict[str, list[Pointer]] = {}
    for pointer, reference in manifest.images():
        if seated is None or pointer[0] == "game" or pointer[:2] in playing:
            uses.setdefault(reference, []).append(list(pointer))
    for reference in supplied:
        uses.setdefault(reference, []).append([])
    return uses


@dataclass
class Preparation:
    """Fills in `run` as it goes, so that an error or an interruption still leaves a record. Close it after use."""

    source: ManifestSource
    settings_source: SettingsSource
    folder: Path
    run: RunRecord
    events: Events
    built: ManifestSource | None = None
    runtime: Runtime | None = None
    _backend: Backend | None = None
    _sweeper: threading.Thread | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if (manifest := _BUILT.get()) and manifest.parent == self.folder / PACKAGE:
            self.built = load_source(manifest)

    def prepare(
        self,
        choice: RuntimeChoice,
        *,
        supplied_players: bool = False,
        supplied_images: Sequence[str] = (),
        seated: Collection[str] | None = None,
        needs: frozenset[Need] = frozenset(),
    ) -> tuple[Manifest, Runtime]:
        """`supplied_players` are not the project's own code, so `auto` never runs them on this machine.

        With `seated`, only the images of the game and of those bundled players are needed, not those of every role.
        """
        assert self.source.manifest
        if self.source.manifest.game.task_environments:
            raise CannotJudgeError(
                "A game with task_environments runs only on the platform.",
                "Upload it, then use `coworld-author verify`.",
            )
        settings = self.settings_source.settings
        backend = self._build_on(*runtimes_to_try(choice, self.source, settings, supplied_players))
        self._sweeper = threading.Thread(target=sweep, args=([backend],), daemon=True)
        self._sweeper.start()
        assert self.built and self.built.manifest
        write_atomically(self.folder / MANIFEST_COPY, self.built.data)
        self.run.manifest_sha256 = hashlib.sha256(self.built.data).hexdigest()
        uses = _uses(self.built.manifest, seated, supplied_images)
        backend.examine_images(self.run, uses, needs, self.events.say)
        backend.install(self.source, settings, self.events.say)
        self.runtime = backend.open(self.source, settings)
        return self.built.manifest, self.runtime

    def default_command(self, image: str) -> list[str] | None:
        """What an image starts when it is given no command; None when it is not here."""
        return self._backend.default_command(image) if self._backend else None

    def _build_on(self, name: str, *fallbacks: str) -> Backend:
        try:
            self._backend = backend_named(name)()
            self.run.runtime, self.run.capabilities = name, set(capabilities_of(name))
            self.build(with_images=Capability.IMAGES in self.run.capabilities)
        except UnavailableError as error:
            if not fallbacks:
                raise
            if self._backend:
                self._backend.close()
            self.run.runtime_note = f"{error.message} {backend_named(fallbacks[0]).fallback_note}"
            self.events.say(self.run.runtime_note)
            return self._build_on(*fallbacks)
        return self._backend

    def build(self, *, with_images: bool) -> ManifestSource:
        if self.built and self.built is not self.source:
            self.run.build = self.run.build or BuildRecord(ok=True)
            return self.built
        if not self.source.is_template:
            self.built = self.source
            return self.built
        from coworld_author.build.errors import BuildError
        from coworld_author.build.project import build_project

        began = time.monotonic()
        try:
            path = build_project(
                self.source, self.folder / PACKAGE, version=None, with_images=with_images, progress=self.events.say
            )
        except BuildError as error:
            self.run.build = BuildRecord(ok=False, message=error.message, remedy=error.remedy or "", log=error.log)
            raise NotPlayableError("Nothing was played, because the build failed.") from None
        self.run.build = BuildRecord(ok=True, seconds=round(time.monotonic() - began, 2))
        self.built = load_source(path)
        return self.built

    def close(self) -> None:
        with contextlib.ExitStack() as closing:
            if self._backend:
                closing.callback(self._backend.close)
            if self._sweeper:
                closing.callback(self._sweeper.join, 60)
            if self.runtime:
                self.runtime.close()
