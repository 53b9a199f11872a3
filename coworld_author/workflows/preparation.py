"""Gets a project ready to play: a runtime, a built manifest, and its images."""

import contextlib
import hashlib
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from coworld_author.checks.case import Case
from coworld_author.checks.catalogue import all_checks
from coworld_author.episodes.progress import Progress
from coworld_author.errors import CannotJudgeError, UsageError
from coworld_author.evidence.folder import MANIFEST_COPY
from coworld_author.evidence.output import PACKAGE, write_atomically
from coworld_author.evidence.run_record import BUNDLED_IMAGE_LIMIT, BuildRecord, Pointer, RunRecord
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.source import ManifestSource, load_source
from coworld_author.report.record import Finding
from coworld_author.runtimes.interface import Runtime
from coworld_author.runtimes.leftovers import sweep
from coworld_author.settings import SETTINGS_NAME, SettingsSource

if TYPE_CHECKING:
    import docker

RuntimeChoice = Literal["auto", "docker", "process"]

# While one of these fails, an episode could only fail for the same cause.
_PRECONDITIONS = (
    "manifest.syntax",
    "manifest.shape",
    "manifest.version",
    "manifest.config-schema",
    "manifest.tokens",
    "manifest.fixture-players",
    "manifest.fixture",
    "manifest.resources",
    "manifest.player-files",
    "manifest.compose",
    "manifest.settings",
)


class NotPlayableError(Exception):
    """The project has a fault that a check reports; the message says which."""


def require_playable(case: Case) -> None:
    ids = _PRECONDITIONS + (("manifest.viewer-bundle",) if case.source.is_template else ())
    for check in all_checks(["manifest"]):
        outcomes = check.judge(case) if check.id in ids else ()
        if any(isinstance(outcome, Finding) and outcome.severity == "fail" for outcome in outcomes):
            raise NotPlayableError(f"Nothing was played, because {check.id} fails.")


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
        needs: frozenset[str] = frozenset(),
    ) -> tuple[Manifest, Runtime]:
        """`supplied_players` are not the project's own code, so `auto` never runs them on this machine."""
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
            self.run.runtime = "process"
            self._build(with_images=False)
        self._sweeper = threading.Thread(target=sweep, args=(self._api,), daemon=True)
        self._sweeper.start()
        assert self.built and self.built.manifest
        write_atomically(self.folder / MANIFEST_COPY, self.built.data)
        self.run.manifest_sha256 = hashlib.sha256(self.built.data).hexdigest()
        if self._api is not None:
            self._examine_images(self._api, self.built.manifest, supplied_images, needs)
        self.runtime = self._open_runtime()
        return self.built.manifest, self.runtime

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
            self.run.runtime = "docker"
            self._build(with_images=True)
        except (NoEngineError, BaseImageError) as error:
            if not may_fall_back:
                raise
            self._api = None
            self.run.runtime_note = f"{error.message} Ran as local processes instead, so no image was checked."
            self.progress.say(self.run.runtime_note)

    def _build(self, *, with_images: bool) -> None:
        if not self.source.is_template:
            self.built = self.source
            return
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

    def _examine_images(
        self, api: "docker.APIClient", manifest: Manifest, supplied: Sequence[str], needs: frozenset[str]
    ) -> None:
        from coworld_author.runtimes.images import examine_image, packed_size

        uses: dict[str, list[Pointer]] = {}
        for pointer, reference in (*manifest.images(), *(((), image) for image in supplied)):
            uses.setdefault(reference, []).append(list(pointer))
        self.run.images = [examine_image(api, name, used, history="history" in needs) for name, used in uses.items()]
        for image in self.run.images:
            plays = any(pointer[:1] in ([], ["game"], ["player"]) for pointer in image.used_at)
            if image.registry_unreachable and plays:
                raise CannotJudgeError(
                    f"The image {image.reference} cannot be had: {image.problem}",
                    "Check this machine's connection to the registry, or build the project.",
                )
            if image.problem and plays:
                raise NotPlayableError("Nothing was played, because an image is missing.")
            if "packed-size" in needs and image.is_large_player_image:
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
