"""Gets the previous version's programs ready to start, under names that no later build can move."""

import contextlib
import copy
import re
from collections.abc import Iterator
from typing import Any, cast

from coworld_author.build.archives import image_id
from coworld_author.build.commands import Commands
from coworld_author.build.errors import BuildError
from coworld_author.build.images import repository
from coworld_author.build.project import build_project
from coworld_author.build.stock import ImageHold
from coworld_author.commands.comparing.previous import Previous
from coworld_author.errors import CannotJudgeError, CoworldAuthorError, NotPlayableError, UnavailableError
from coworld_author.evidence.folder import RunRecord
from coworld_author.evidence.terms import Capability
from coworld_author.harness.events import Events
from coworld_author.manifest.base import set_at
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.settings import load_settings
from coworld_author.manifest.source import ManifestSource, load_source
from coworld_author.manifest.text import printable
from coworld_author.runtimes.interface import Backend, Launch, LogWriter, Program, Runtime
from coworld_author.runtimes.registry import backend_named, capabilities_of

_BY_CONTENT = re.compile(r":coworld-(?P<id>[0-9a-f]{12})$|sha256:[0-9a-f]{64}$|:downloaded$")
_OF_THE_OLD_SOURCE = "previous-version"


class OldPrograms:
    """`prepare` comes before the new version is built, and `open` after. Close it after use."""

    def __init__(self, previous: Previous, current: ManifestSource, events: Events) -> None:
        self._previous, self._record, self._current, self._events = previous, previous.record, current, events
        self._built, self._is_prepared = previous.source, False
        self._closing = contextlib.ExitStack()

    def prepare(self, runtime: str) -> None:
        """Only images need this: a build moves their tags, and may remove the oldest."""
        if Capability.IMAGES not in capabilities_of(runtime):
            return
        try:
            backend = self._closing.enter_context(contextlib.closing(backend_named(runtime)()))
        except UnavailableError:
            return  # The new version's own preparation says so, or falls back.
        self._is_prepared = True
        if self._build(with_images=True):
            self._closing.enter_context(contextlib.closing(hold := ImageHold()))
            hold.narrow_to(reference for _, reference in self._images())
            for path, reference in self._images():
                if reference not in self._record.images and (problem := self._pin(backend, reference)):
                    self._note_problem(problem, game=path[0] == "game", players=path[0] == "player")

    def _images(self) -> list[tuple[tuple[str | int, ...], str]]:
        assert self._built.manifest
        return [(path, name) for path, name in self._built.manifest.images() if path[0] in ("game", "player")]

    def _note_problem(self, problem: str, *, game: bool = True, players: bool = True) -> None:
        record = self._record
        record.game_problem = record.game_problem or (printable(problem) if game else None)
        record.players_problem = record.players_problem or (printable(problem) if players else None)

    def _build(self, *, with_images: bool) -> bool:
        source = self._previous.source
        if not source.is_template or self._built is not source:
            return True
        self._events.say(f"Building the previous version, {self._record.label}")
        try:
            with _tags_put_back(source) if with_images else contextlib.nullcontext():
                package, say = self._previous.package, self._events.say
                path = build_project(source, package, version=None, with_images=with_images, progress=say)
        except CoworldAuthorError as error:
            last = error.log.strip().rpartition("\n")[2][-200:] if isinstance(error, BuildError) else ""
            self._note_problem(f"The previous version cannot be built: {error.message} {last}".strip())
            return False
        self._built = load_source(path)
        return True

    def _pin(self, backend: Backend, reference: str) -> str | None:
        """Note the image's id, or return why it cannot be had."""
        previous, by_content = self._previous, _BY_CONTENT.search(reference)
        if previous.is_earlier_run:
            found = reference in previous.places and backend.local_image(previous.places[reference])
            if not found and "@sha256:" not in reference:
                was = "is no longer on this machine" if reference in previous.places else "was not used by that run"
                return f"The old image {reference} {was}; give its git revision, or download that version."
            name = found or reference
        else:
            # A content tag holds the start of the id, which may outlive the tag.
            known = [reference, *([by_content["id"]] if by_content and by_content["id"] else [])]
            name = next(filter(None, map(backend.local_image, known)), previous.places.get(reference, reference))
        scratch = RunRecord(command="certify")
        with contextlib.suppress(NotPlayableError, CannotJudgeError):
            backend.examine_images(scratch, {name: [["game"]]}, frozenset(), self._events.say)
        image = next(iter(scratch.images or ()), None)
        if image is None or not image.id:
            problem = image.problem if image and image.problem else "the engine cannot read it"
            return f"The old image {reference} cannot be had: {problem.rstrip('.')}."
        self._record.images[reference] = image.id
        return None

    def open(self, run: RunRecord, new: Manifest, runtime: Runtime) -> tuple[Manifest, Runtime]:
        """The old manifest as it can be played, and a runtime that starts the programs of both versions."""
        if Capability.IMAGES in runtime.capabilities:
            self._compare_images(run, new)
            return self._renamed(self._record.images), runtime
        manifest, source, current = self._previous.manifest, self._previous.source, self._current
        self._record.images.clear()
        if self._is_prepared:  # The engine answered, and then the new version fell back to processes.
            self._record.game_problem = self._record.players_problem = None
        backend, settings = backend_named(runtime.name)(), load_settings(source.project).settings
        self._closing.callback(backend.close)
        is_ours = source.project and current.project and source.project.resolve() == current.project.resolve()
        refusal = "its source is not at hand" if is_ours or not source.project else backend.refusal(source, settings)
        if refusal:
            remedy = "Give its git revision, or use a runtime with images."
            problem = f"The {runtime.name} runtime cannot start the previous version: {refusal}. {remedy}"
            self._note_problem(problem, players=not manifest.game_hosted)
        if not self._build(with_images=False) or refusal:
            return manifest, runtime
        backend.install(source, settings, self._events.say)
        old = self._closing.enter_context(contextlib.closing(backend.open(source, settings)))
        renamed = self._renamed({name: _OF_THE_OLD_SOURCE for _, name in self._images()})
        return renamed, cast(Runtime, _RuntimeOfBothVersions(runtime, old))

    def _compare_images(self, run: RunRecord, new: Manifest) -> None:
        record, ids = self._record, {image.reference: image.id for image in run.images or ()}
        for path, reference in self._images():
            if _BY_CONTENT.search(reference) or self._previous.is_earlier_run or reference not in record.images:
                continue
            twins = [name for name, found in ids.items() if found == record.images[reference]]
            if self._current.is_template and any(repository(name) == repository(reference) for name in twins):
                problem = (
                    f"The old manifest names {reference}, and that name now belongs to the new build. "
                    "Give the earlier output folder, or a git revision."
                )
                self._note_problem(problem, game=path[0] == "game", players=path[0] == "player")
            elif reference in twins and reference not in record.shared_names:
                record.shared_names.append(reference)
        assert self._built.manifest
        before, now = self._built.manifest.game.runnable, new.game.runnable
        is_one_image = not record.game_problem and record.images.get(before.image) == ids.get(now.image)
        record.same_game = is_one_image and (before.run, before.env) == (now.run, now.env)

    def _renamed(self, names: dict[str, str]) -> Manifest:
        document = copy.deepcopy(self._built.document)
        for path, reference in self._images():
            set_at(document, path, names.get(reference, reference))
        return Manifest.model_validate(document)

    def close(self) -> None:
        self._closing.close()


@contextlib.contextmanager
def _tags_put_back(source: ManifestSource) -> Iterator[None]:
    """A build takes the names in the Compose file, which the author's own images have."""
    commands = Commands()
    names = {service.image for service in source.compose.services if service.recipe} if source.compose else set()
    held = {name: image_id(name, commands) for name in names}
    try:
        yield
    finally:
        for name, image in held.items():
            if image:
                commands.ask(["docker", "tag", "--", image, name])


class _RuntimeOfBothVersions:
    """With no images, a program's version is the folder that it starts in, and each runtime has one folder."""

    def __init__(self, new: Runtime, old: Runtime) -> None:
        self._new, self._old = new, old

    def __getattr__(self, name: str) -> Any:
        return getattr(self._new, name)

    async def start(self, launch: Launch, stdout: LogWriter, stderr: LogWriter) -> Program:
        return await (self._old if launch.image == _OF_THE_OLD_SOURCE else self._new).start(launch, stdout, stderr)
