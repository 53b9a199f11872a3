"""What a project's `compose.yaml` says about its images. Everything that only matters to `compose up` is ignored."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from coworld_author.manifest.base import JsonPath
from coworld_author.manifest.env_file import read_env_file
from coworld_author.manifest.interpolation import UnsetVariableError, interpolate
from coworld_author.manifest.spelling import near_miss
from coworld_author.manifest.syntax import SMART_QUOTES
from coworld_author.manifest.text import (
    Problem,
    TooLargeError,
    UnreadableError,
    decode,
    dotted,
    printable,
    quoted,
    read_bytes,
)
from coworld_author.manifest.yaml_document import Unquoted, YamlDocument
from coworld_author.report.record import Location

PLATFORM = "linux/amd64"
_PROJECT_NAME = "COMPOSE_PROJECT_NAME"
_PLAIN_BUILD_KEYS = ("context", "dockerfile", "args", "target", "network")
_HOW_TO_WRITE_A_VARIABLE = "Write ${NAME} or ${NAME:-default}; $$ is a dollar."
_HOW_TO_SET_A_VARIABLE = "Set it in the environment or in .env."
_STRAY_PUNCTUATION = (
    (f"^[{''.join(SMART_QUOTES)}]", "is in smart quotes", "Use straight quotes, or none."),
    (r"\s(//|/\*)", "runs into a comment that does not start with #", "Write # in its place."),
    (r",$", "has a trailing comma", "Delete the comma."),
)


@dataclass(frozen=True)
class Recipe:
    """How an image is built. Equal recipes make the same image."""

    context: str
    """An absolute path, or a URL."""
    dockerfile: str = "Dockerfile"
    args: tuple[tuple[str, str], ...] = ()
    target: str | None = None
    network: str | None = None
    other_features: tuple[str, ...] = ()
    """The keys under `build` that only Docker Compose can honour."""


@dataclass(frozen=True)
class Service:
    """A source of one image."""

    name: str
    image: str
    """As declared, or else the name that Compose would make up."""
    recipe: Recipe | None
    """None for an image that is pulled."""
    problems: tuple[Problem, ...] = field(default=(), compare=False)
    unset_variables: tuple[Problem, ...] = field(default=(), compare=False)
    """Faults of this environment, not of the file."""

    @property
    def placeholder(self) -> str:
        return "{{" + self.name.upper().replace("-", "_") + "_IMAGE}}"


@dataclass(frozen=True)
class ComposeFile:
    """The services of a Compose file, or why it cannot be read."""

    path: Path
    services: tuple[Service, ...] = ()
    problems: tuple[Problem, ...] = ()
    borrows: tuple[str, ...] = ()
    """`include`, `extends` and `---`, if used: then only Docker Compose knows the services in full."""
    tolerated: tuple[Problem, ...] = ()
    """What we can read past, and Docker Compose or the official build cannot."""
    switched_off: tuple[Service, ...] = ()
    """The services that Compose leaves out because no profile of theirs is active. That is the problem of each."""

    def service_for(self, image: str) -> Service | None:
        """The service behind a manifest's placeholder or image name; one that builds it comes first."""
        found = [service for service in self.services if image in (service.placeholder, service.image)]
        found = found or [service for service in self.switched_off if image == service.placeholder]
        return min(found, key=lambda service: service.recipe is None, default=None)


def load_compose(path: Path, environment: Mapping[str, str] = os.environ, *, data: bytes | None = None) -> ComposeFile:
    """Read the file at `path`, or `data` in its place. Bad content is reported in the result, not raised.

    Raises `CannotJudgeError` for a file that is past a limit of ours, and so may be sound.
    """
    name, folder = printable(str(path)), path.parent.resolve()
    try:
        document = YamlDocument(decode(read_bytes(path, name) if data is None else data, name))
        top = document.value if isinstance(document.value, dict) else {}
        variables, tolerated = _variables(path.parent / ".env", environment)
    except TooLargeError as error:
        raise error.cannot_judge() from None
    except UnreadableError as error:
        return ComposeFile(path, problems=(error.problem,))
    bodies = top.get("services") or {}
    if not isinstance(bodies, dict) or not (bodies or "include" in top):
        message = "The file is empty." if document.value is None else "The file has no mapping of `services`."
        remedy = "Under `services`, give each image a service with `image` and `build`."
        return ComposeFile(path, problems=(Problem(message, remedy, document.locate(("services",))),))
    borrows = ["include"] if "include" in top else []
    if any(isinstance(body, dict) and "extends" in body for body in bodies.values()):
        borrows.append("extends")
    if document.has_several_documents:
        borrows.append("---")
    variables[_PROJECT_NAME] = _project_name(top.get("name"), variables, folder)
    services, switched_off = [], []
    for service_name, body in bodies.items():
        reader = _ServiceReader(document, variables, folder, service_name)
        service = reader.read(body)
        if problem := reader.off_by_profile(body):
            switched_off.append(replace(service, problems=(problem,)))
        else:
            services.append(service)
            tolerated += reader.tolerated
    return ComposeFile(
        path,
        tuple(services),
        borrows=tuple(borrows),
        tolerated=(*document.tolerated, *tolerated),
        switched_off=tuple(switched_off),
    )


def _variables(env_file: Path, environment: Mapping[str, str]) -> tuple[dict[str, str], list[Problem]]:
    """The variables, and what we read past to get them. No problem quotes the file, which often holds secrets."""
    if not os.path.isfile(env_file):
        return dict(environment), []
    name = printable(str(env_file))
    try:
        variables, line = read_env_file(decode(read_bytes(env_file, name), name).text, environment)
    except ValueError as error:
        remedy = _HOW_TO_SET_A_VARIABLE if isinstance(error, UnsetVariableError) else _HOW_TO_WRITE_A_VARIABLE
        raise UnreadableError(Problem(f"A value {error}.", remedy, Location(file=name))) from error
    if line is None:
        return variables, []
    message = "Docker Compose and the official `coworld build` cannot read this line."
    return variables, [Problem(message, "Write NAME=value, and close each quote.", Location(file=name, line=line))]


def _project_name(written: Any, variables: Mapping[str, str], folder: Path) -> str:
    try:
        declared = interpolate(written, variables) if isinstance(written, str) else ""
    except ValueError:
        declared = ""
    name = variables.get(_PROJECT_NAME) or declared or folder.name
    return re.sub(r"[^a-z0-9_-]", "", name.lower()).lstrip("_-") or "coworld"


@dataclass
class _ServiceReader:
    """Reads one service, and gathers all its problems."""

    document: YamlDocument
    variables: Mapping[str, str]
    folder: Path
    name: str
    problems: list[Problem] = field(default_factory=list)
    unset: list[Problem] = field(default_factory=list)
    tolerated: list[Problem] = field(default_factory=list)

    def read(self, body: Any) -> Service:
        body = body if isinstance(body, dict) else {}
        absent = [known for known in ("image", "build", "platform") if known not in body]
        for key in body:
            if not key.startswith("x-") and (meant := near_miss(key, absent)):
                self.problems.append(self._problem((key,), "is not a Compose key", f"Rename it to {quoted(meant)}."))
        if not self.problems and not any(body.get(key) is not None for key in ("image", "build", "extends")):
            self.problems.append(self._problem((), "has neither `image` nor `build`", "Give it one or both."))
        platform = self._text(body.get("platform"), "platform")
        if platform and not re.fullmatch(r"(linux/)?(amd64|x86[_-]64)(/v\d)?|linux", platform.lower()):
            fault = f"is {quoted(body['platform'])}, but hosted machines run only {PLATFORM}"
            self.problems.append(self._problem(("platform",), fault, f"Write `platform: {PLATFORM}`."))
        if not self.problems and body.get("image") is None and "extends" not in body:
            fault = "has no `image`, and the official `coworld build` stops at any service that has none"
            self.tolerated.append(self._problem((), fault, "Give it one, such as `image: my-game:latest`."))
        image = self._text(body.get("image"), "image") or self._made_up_image()
        recipe = None if body.get("build") is None else self._recipe(body["build"])
        return Service(self.name, image, recipe, tuple(self.problems), tuple(self.unset))

    def off_by_profile(self, body: Any) -> Problem | None:
        written = body.get("profiles") if isinstance(body, dict) else None
        if not isinstance(written, list) or not written:
            return None
        profiles = {self._text(profile, "profiles", index) for index, profile in enumerate(written)}
        active = {name.strip() for name in self.variables.get("COMPOSE_PROFILES", "").split(",")}
        if "*" in active or profiles & active:
            return None
        fault = "names no active profile, so Compose leaves out a service that the template needs"
        return self._problem(("profiles",), fault, "Remove `profiles`, or name one in COMPOSE_PROFILES in .env.")

    def _made_up_image(self) -> str:
        name = f"{self.variables[_PROJECT_NAME]}-{self.name.lower()}"
        # Compose would keep these, and the engine would then refuse the name.
        return re.sub(r"[_-]*(_-|-_|___)[_-]*", "-", name)

    def _recipe(self, build: Any) -> Recipe:
        if not isinstance(build, dict):
            return Recipe(self._context(self._text(build, "build")))
        other = [key for key in build if key not in _PLAIN_BUILD_KEYS and not key.startswith("x-")]
        return Recipe(
            context=self._context(self._text(build.get("context"), "build", "context")),
            dockerfile=self._text(build.get("dockerfile"), "build", "dockerfile") or "Dockerfile",
            args=tuple(sorted(self._args(build.get("args")).items())),
            target=self._text(build.get("target"), "build", "target"),
            network=self._text(build.get("network"), "build", "network"),
            other_features=tuple(key for key in other if (key, build[key]) != ("platforms", [PLATFORM])),
        )

    def _context(self, written: str | None) -> str:
        if written and re.match(r"[a-z]+://|git@|github\.com/", written):
            return written
        return os.path.normpath(self.folder / os.path.expanduser(written or "."))

    def _args(self, written: Any) -> dict[str, str]:
        args: dict[str, str | None] = {}
        if isinstance(written, dict):
            args = {name: self._argument(name, value) for name, value in written.items()}
        elif isinstance(written, list):
            for index, item in enumerate(written):
                name, equals, value = (self._text(item, "build", "args", index) or "").partition("=")
                args[name] = value if equals else None
        elif written is not None:
            self.problems.append(self._problem(("build", "args"), "is not a mapping or a list", "Write NAME: value."))
        # An argument with no value takes the environment's, or else is left to the Dockerfile's default.
        filled = {name: self.variables.get(name) if value is None else value for name, value in args.items()}
        return {name: value for name, value in filled.items() if name and value is not None}

    def _argument(self, name: str, written: Any) -> str | None:
        value = written.as_compose_prints_it() if isinstance(written, Unquoted) else written
        if isinstance(written, Unquoted) and value.lower() != written.lower():
            fault = "is a number to Compose, which respells it before the build: 3.10 becomes 3.1"
            self.tolerated.append(self._problem(("build", "args", name), fault, "Put it in quotes."))
        return self._text(value, "build", "args", name)

    def _text(self, value: Any, *path: str | int) -> str | None:
        if value is None:
            return None
        if not isinstance(value, str) or "\0" in value or printable(value) != value:
            self.problems.append(self._problem(path, "is not plain text", "Write one string."))
            return None
        # YAML takes these as part of the text, and no image, path or platform has them.
        if path[:2] != ("build", "args"):
            for pattern, fault, remedy in _STRAY_PUNCTUATION:
                if re.search(pattern, value):
                    self.problems.append(self._problem(path, fault, remedy))
                    return None
        try:
            return interpolate(value, self.variables)
        except UnsetVariableError as error:
            self.unset.append(self._problem(path, str(error), _HOW_TO_SET_A_VARIABLE))
        except ValueError as error:
            self.problems.append(self._problem(path, str(error), _HOW_TO_WRITE_A_VARIABLE))
        return None

    def _problem(self, path: JsonPath, fault: str, remedy: str) -> Problem:
        at = ("services", self.name, *path)
        location = self.document.locate(at)
        if path[:2] == ("build", "args"):  # Reports and evidence are shared, and an argument may be a secret.
            location = location.model_copy(update={"excerpt": None, "caret": None})
        return Problem(f"`{dotted(at)}` {fault}.", remedy, location)
