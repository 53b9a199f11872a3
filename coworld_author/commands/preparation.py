"""Gets a project ready to play: a runtime, a built manifest, and its images."""

import contextlib
import hashlib
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from coworld_author.errors import CannotJudgeError, CoworldAuthorError, UsageError
from coworld_author.evidence.folder import BUNDLED_IMAGE_LIMIT, MANIFEST_COPY, BuildRecord, Pointer, RunRecord
from coworld_author.evidence.output import PACKAGE, write_atomically
from coworld_author.evidence.terms import Capability, Need
from coworld_author.harness.environment import local_secret_uris
from coworld_author.harness.events import Progress
from coworld_author.harness.live import RunContext
from coworld_author.judge.declaration import Case
from coworld_author.judge.engine import fault_before_play
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.settings import SETTINGS_NAME, SettingsSource
from coworld_author.manifest.source import ManifestSource, load_source
from coworld_author.runtimes.interface import Runtime
from coworld_author.runtimes.leases import sweep

if TYPE_CHECKING:
    import docker

RuntimeChoice = Literal["auto", "docker", "process"]

_SEE_VALIDATE = "`coworld-author validate` shows where."


class NotPlayableError(CoworldAuthorError):
    """The project has a fault that a check reports; the message says which."""


def require_known_runtime(choice: str) -> None:
    if choice not in get_args(RuntimeChoice):
        raise UsageError(f"There is no runtime named {choice!r}.", "Choose auto, docker or process.")


def require_playable(case: Case) -> None:
    if check_id := fault_before_play(case):
        raise NotPlayableError(f"Nothing was played, because {check_id} fails.", _SEE_VALIDATE)


def _images_of(manifest: Manifest, seated: Collection[str] | None) -> list[tuple[Pointer, str]]:
    playing = {("player", index) for index, player in enumerate(manifest.player) if player.id in (seated or ())}
    return [
        (list(pointer), reference)
        for pointer, reference in manifest.images()
        if seated is None or pointer[0] == "game" or pointer[:2] in playing
    ]


@dataclass
class Preparation:
    """Fills in `run` as it goes, so that an error or an interruption still leaves a record. Close it after use."""

    source: ManifestSource
    settings_source: SettingsSource
    folder: Path
    run: RunRecord
    progress: Progress
    built: ManifestSource | None = None
    runtime: Runtime | None = None
    _api: "docker.APIClient | None" = None
    _sweeper: threading.Thread | None = field(default=None, repr=False)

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
        refusal = self._why_not_as_processes()
        if choice == "process" and refusal:
            raise UsageError(f"The process runtime cannot be used: {refusal}.", "Use --runtime docker.")
        if choice != "process":
            self._use_docker(may_fall_back=choice == "auto" and not refusal and not supplied_players)
        if self._api is None:
            self.run.runtime, self.run.capabilities = "process", {Capability.RELAY}
            self.build(with_images=False)
        self._sweeper = threading.Thread(target=sweep, args=(self._api,), daemon=True)
        self._sweeper.start()
        assert self.built and self.built.manifest
        write_atomically(self.folder / MANIFEST_COPY, self.built.data)
        self.run.manifest_sha256 = hashlib.sha256(self.built.data).hexdigest()
        if self._api is not None:
            wanted = [*_images_of(self.built.manifest, seated), *(([], image) for image in supplied_images)]
            self._examine_images(self._api, wanted, needs)
        self.runtime = self._open_runtime()
        return self.built.manifest, self.runtime

    def context(self, timeout: float, secret_env: Mapping[str, str] | None = None) -> RunContext:
        """Only after `prepare`."""
        assert self.built and self.built.manifest and self.runtime
        manifest = self.built.manifest
        return RunContext(manifest, self.runtime, timeout, local_secret_uris(manifest), secret_env or {})

    def default_command(self, image: str) -> list[str] | None:
        """What an image starts when it is given no command; None when it is not here."""
        from coworld_author.runtimes.images import default_command

        return default_command(self._api, image) if self._api else None

    def _why_not_as_processes(self) -> str | None:
        manifest, project, settings = self.source.manifest, self.source.project, self.settings_source.settings.process
        assert manifest
        if project is None:
            return f"{self.source.name} is a manifest on its own, and its commands are never run on this machine"
        if not settings.enabled:
            return f"the project has not opted in with `enabled = true` under [process] in {SETTINGS_NAME}"
        if not (project / settings.workdir).is_dir():
            return f"its workdir, {settings.workdir}, is not a folder"
        players = [] if manifest.game_hosted else manifest.player
        if not manifest.game.runnable.run or not all(player.run for player in players):
            return "the game and each player need a `run` command"
        return "a `startup` gate needs a container of its own" if any(player.startup for player in players) else None

    def _use_docker(self, *, may_fall_back: bool) -> None:
        from coworld_author.build.errors import BaseImageError
        from coworld_author.runtimes.engine import NoEngineError, connect

        try:
            self._api = connect()
            self.run.runtime, self.run.capabilities = "docker", set(Capability)
            self.build(with_images=True)
        except (NoEngineError, BaseImageError) as error:
            if not may_fall_back:
                raise
            self._api = None
            self.run.runtime_note = f"{error.message} Ran as local processes instead, so no image was checked."
            self.progress.say(self.run.runtime_note)

    def build(self, *, with_images: bool) -> ManifestSource:
        if not self.source.is_template:
            self.built = self.source
            return self.built
        from coworld_author.build.errors import BuildError
        from coworld_author.build.project import build_project

        began = time.monotonic()
        try:
            path = build_project(
                self.source, self.folder / PACKAGE, version=None, with_images=with_images, progress=self.progress.say
            )
        except BuildError as error:
            self.run.build = BuildRecord(ok=False, message=error.message, remedy=error.remedy or "", log=error.log)
            raise NotPlayableError("Nothing was played, because the build failed.") from None
        self.run.build = BuildRecord(ok=True, seconds=round(time.monotonic() - began, 2))
        self.built = load_source(path)
        return self.built

    def _examine_images(
        self, api: "docker.APIClient", wanted: Sequence[tuple[Pointer, str]], needs: frozenset[Need]
    ) -> None:
        from coworld_author.runtimes.images import examine_image, packed_size

        uses: dict[str, list[Pointer]] = {}
        for pointer, reference in wanted:
            uses.setdefault(reference, []).append(pointer)
        self.run.images = [examine_image(api, name, used, history=Need.HISTORY in needs) for name, used in uses.items()]
        for image in self.run.images:
            plays = any(pointer[:1] in ([], ["game"], ["player"]) for pointer in image.used_at)
            if image.registry_unreachable and plays:
                raise CannotJudgeError(
                    f"The image {image.reference} cannot be had: {image.problem}",
                    "Check this machine's connection to the registry, or build the project."
                    if image.used_at[0]
                    else "Check its name with `docker image ls`, or this machine's connection to the registry.",
                )
            if image.problem and plays:
                raise NotPlayableError("Nothing was played, because an image is missing.")
            if Need.PACKED_SIZE in needs and image.is_large_player_image:
                self.progress.say(f"Measuring the compressed size of {image.reference}")
                image.packed_size = packed_size(api, image.id, BUNDLED_IMAGE_LIMIT)

    def _open_runtime(self) -> Runtime:
        if self._api is not None:
            from coworld_author.runtimes.containers import DockerRuntime

            return DockerRuntime(self._api)
        from coworld_author.runtimes.processes import ProcessRuntime

        assert self.source.project
        project, settings = self.source.project.resolve(), self.settings_source.settings.process
        return ProcessRuntime(project / settings.workdir, [project / entry for entry in settings.pythonpath])

    def close(self) -> None:
        with contextlib.ExitStack() as closing:
            if self._api is not None:
                closing.callback(self._api.close)
            if self._sweeper:
                closing.callback(self._sweeper.join, 60)
            if self.runtime:
                self.runtime.close()
