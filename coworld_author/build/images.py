"""Builds or finds each image through the `docker` CLI, and names it by its content."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

from coworld_author.build.commands import Commands
from coworld_author.build.errors import ENGINE_REMEDY, BaseImageError, BuildError, build_failure
from coworld_author.build.stock import note_image, remove_old_images
from coworld_author.errors import CannotJudgeError
from coworld_author.manifest.compose import PLATFORM, ComposeFile, Recipe, Service, load_compose

_MAX_SIDE_BY_SIDE = 4
_BUILD_ENVIRONMENT = {
    # An attestation holds the time of the build, so it would give unchanged content a new id.
    "BUILDX_NO_DEFAULT_ATTESTATIONS": "1",
    "BUILDKIT_PROGRESS": "plain",
    "DOCKER_DEFAULT_PLATFORM": PLATFORM,
}


@dataclass(frozen=True)
class _Image:
    id: str
    platform: str
    repo_digests: list[str]


def repository(image: str) -> str:
    """An image's name without its tag or digest."""
    return re.sub(r":[^:/]*$", "", image.partition("@")[0])


def require_engine(commands: Commands) -> None:
    """Raise `CannotJudgeError` unless the `docker` CLI is installed and an engine answers it."""
    if shutil.which("docker") is None:
        raise CannotJudgeError("Building images needs the `docker` command, which is not on PATH.", "Install Docker.")
    answer = commands.ask(["docker", "version", "--format", "{{.Server.Version}}"])
    if answer.code != 0:
        raise CannotJudgeError(f"No Docker engine answers: {answer.errors.strip()}", ENGINE_REMEDY)


def resolved_by_compose(compose: ComposeFile, commands: Commands) -> ComposeFile:
    """The services of a file that uses `include` or `extends`, as Docker Compose works them out."""
    _require_compose(f"{compose.path} uses", compose.borrows, commands)
    answer = commands.ask(["docker", "compose", "-f", str(compose.path), "config", "--format", "json"])
    if answer.code != 0:
        raise BuildError(f"Docker Compose cannot read {compose.path}.", "Correct the file.", log=answer.tail)
    return load_compose(compose.path, data=answer.output.encode())


def _require_compose(user: str, features: Iterable[str], commands: Commands) -> None:
    if shutil.which("docker") is None or commands.ask(["docker", "compose", "version"]).code != 0:
        raise CannotJudgeError(
            f"{user} {', '.join(f'`{feature}`' for feature in features)}, which only Docker Compose can honour, "
            "and `docker compose` is not installed.",
            "Install the Compose plugin, or keep to context, dockerfile, args, target and network.",
        )


@dataclass(frozen=True)
class ImageMaker:
    """Makes the images of one project."""

    compose_path: Path | None
    commands: Commands
    progress: Callable[[str], None]

    def make(self, services: Iterable[Service]) -> dict[Service, str]:
        """Return the reference that the built manifest should hold for each service's image."""
        groups: dict[Recipe | str, list[Service]] = {}
        for service in dict.fromkeys(services):
            recipe = service.recipe
            if recipe and recipe.other_features:
                features = (f"build.{feature}" for feature in recipe.other_features)
                _require_compose(f"Service {service.name} uses", features, self.commands)
            # Two recipes that only Compose reads may differ in what we did not read.
            groups.setdefault(recipe if recipe and not recipe.other_features else service.name, []).append(service)
        lanes = self._lanes(list(groups.values()))
        references: dict[Service, str] = {}
        with ThreadPoolExecutor(_MAX_SIDE_BY_SIDE) as pool:
            try:
                for done in as_completed([pool.submit(self._make_in_turn, lane) for lane in lanes]):
                    references |= done.result()
            except BaseException:
                self.commands.stop.set()  # The first failure is the one to report; do not wait for the others.
                raise
        remove_old_images(self.commands, just_made=references.values())
        return references

    def _lanes(self, groups: list[list[Service]]) -> list[list[list[Service]]]:
        """Split the builds into lanes that can run side by side.

        BuildKit runs a step that two builds share only once. The classic builder would run it twice and cache both
        copies, and the next build would then give one of the unchanged images a new id. So there, they take turns.
        """
        lanes: dict[object, list[list[Service]]] = {}
        for group in groups:
            lanes.setdefault(_opening_steps(group[0].recipe) or group[0].name, []).append(group)
        if len(lanes) < len(groups) and self._has_buildkit():
            return [[group] for group in groups]
        return list(lanes.values())

    def _has_buildkit(self) -> bool:
        return os.environ.get("DOCKER_BUILDKIT") != "0" and self.commands.ask(["docker", "buildx", "version"]).code == 0

    def _make_in_turn(self, lane: list[list[Service]]) -> dict[Service, str]:
        return {service: reference for group in lane for service, reference in self._make_one(group).items()}

    def _make_one(self, services: list[Service]) -> dict[Service, str]:
        self.commands.check_stop()
        first = services[0]
        if first.recipe is not None:
            self.progress(f"Building {', '.join(dict.fromkeys(service.image for service in services))}")
            image = self._build(services, first.recipe)
            return {service: self._tag(image, service) for service in services}
        if "@sha256:" in first.image:
            return dict.fromkeys(services, first.image)
        image = self._local_or_pulled(first.image)
        # A registry's digest names the image for everyone; a content tag, only on this machine.
        digests = (digest for digest in image.repo_digests if repository(digest) == repository(first.image))
        from_registry = re.match(r"(localhost|[^/]*[.:][^/]*)/", first.image)
        return dict.fromkeys(services, (from_registry and next(digests, None)) or self._tag(image, first))

    def _build(self, services: list[Service], recipe: Recipe) -> _Image:
        first = services[0]
        with tempfile.TemporaryDirectory(prefix="coworld-author-") as scratch:
            id_file = Path(scratch, "image-id")
            if recipe.other_features:
                command = ["docker", "compose", "-f", str(self.compose_path), "build", first.name]
            else:
                command = _build_command(services, recipe, id_file)
            build = self.commands.run(command, env=_BUILD_ENVIRONMENT)
            if build.code != 0:
                raise build_failure(first.name, build)
            # By id where possible: another build may have moved the tag since.
            image = self._inspect(id_file.read_text().strip()) if id_file.exists() else None
        image = image or self._inspect(first.image)
        if image is None:
            raise BuildError(
                f"Service {first.name} was built, but the engine has no image {first.image}.",
                "Give the service an `image`, and use a builder that loads what it builds into the engine.",
                log=build.tail,
            )
        if image.platform != PLATFORM:
            raise BuildError(
                f"Service {first.name} was built for {image.platform}, but hosted machines run only {PLATFORM}.",
                f"Build it from a {PLATFORM} base image.",
            )
        return image

    def _local_or_pulled(self, name: str) -> _Image:
        image = self._inspect(name)
        if image is not None and image.platform == PLATFORM:
            return image
        self.progress(f"Pulling {name}")
        pull = self.commands.run(["docker", "pull", "--quiet", "--platform", PLATFORM, "--", name])
        if "invalid reference format" in pull.tail:
            raise BuildError(f"{name!r} is not an image name.", "Write name:tag, in lower case.", log=pull.tail)
        image = self._inspect(name)
        if image is None or image.platform != PLATFORM:
            raise BaseImageError(
                f"The image {name} is not on this machine for {PLATFORM} and cannot be pulled: {pull.tail}",
                "Check the name, your network and `docker login`; or give it a Compose service that builds it.",
            )
        return image

    def _inspect(self, reference: str) -> _Image | None:
        answer = self.commands.ask(["docker", "image", "inspect", "--", reference])
        if answer.code != 0:
            return None
        found = json.loads(answer.output)[0]
        # The containerd store leaves these empty for an image with no variant for the engine's own platform.
        platform = f"{found.get('Os') or 'linux'}/{found.get('Architecture') or 'amd64'}"
        return _Image(found["Id"], platform, found.get("RepoDigests") or [])

    def _tag(self, image: _Image, service: Service) -> str:
        tag = f"{repository(service.image)}:coworld-{image.id.removeprefix('sha256:')[:12]}"
        tagging = self.commands.ask(["docker", "tag", "--", image.id, tag])
        if tagging.code != 0:
            raise CannotJudgeError(f"Docker could not tag {tag}: {tagging.tail}", "Build again.")
        if self.compose_path:
            note_image(tag, image.id, service.image if service.recipe else None, self.compose_path.parent)
        return tag


def _opening_steps(recipe: Recipe | None) -> tuple[str, ...]:
    """A Dockerfile's first base image and the step after it: builds that differ here share no layer of that stage."""
    try:
        text = Path(recipe.context, recipe.dockerfile).read_text("utf-8", "replace") if recipe else ""
    except OSError:
        return ()  # The build itself will say what is wrong.
    opening = re.search(r"^\s*FROM\s+(?:--\S+\s+)*(\S+).*\n(?:\s*#.*\n)*\s*(.*)", text, re.IGNORECASE | re.MULTILINE)
    return (opening[1].removeprefix("docker.io/").removeprefix("library/"), opening[2].strip()) if opening else ()


def _build_command(services: list[Service], recipe: Recipe, id_file: Path) -> list[str]:
    dockerfile = recipe.dockerfile
    if os.path.isabs(recipe.context):
        dockerfile = os.path.join(recipe.context, dockerfile)
        if not os.path.isfile(dockerfile):
            raise BuildError(
                f"Service {services[0].name} is built from {dockerfile}, which does not exist.",
                "Correct `build.context` or `build.dockerfile`; the second is relative to the first.",
            )
    # No --pull: a base image that is already here is used, so a build needs no registry.
    command = ["docker", "build", f"--platform={PLATFORM}", "--force-rm", f"--iidfile={id_file}"]
    command += [f"--file={dockerfile}", *(f"--tag={service.image}" for service in services)]
    command += [f"--build-arg={name}={value}" for name, value in recipe.args]
    command += [f"--target={recipe.target}"] if recipe.target else []
    command += [f"--network={recipe.network}"] if recipe.network else []
    return [*command, recipe.context]
