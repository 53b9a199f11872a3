"""Why a build stopped, and whether the project or this machine is to blame."""

import re
from collections.abc import Iterable

from coworld_author.build.commands import Finished
from coworld_author.errors import CannotJudgeError, CoworldAuthorError, UnavailableError
from coworld_author.manifest.text import Problem

ENGINE_REMEDY = "Start Docker, or point DOCKER_HOST or `docker context use` at an engine that you may use."

_ENGINE_GONE = re.compile(r"^(ERROR: )?(Cannot connect to the Docker daemon|error during connect)", re.MULTILINE)
_BUILDKIT_BASE = re.compile(r"(?:failed to resolve source metadata for|ERROR.*?load metadata for) (\S+?):?(?:\s|$)")
_CLASSIC_STEP = re.compile(r"^Step \d+/\d+ : (.*)", re.MULTILINE)
_CLASSIC_FROM = re.compile(r"FROM\s+(?:--\S+\s+)*(\S+)", re.IGNORECASE)
_CLASSIC_COPY = re.compile(r"^invalid from flag value (\S+): ", re.MULTILINE)
_BAD_NAME = re.compile(r"invalid reference format|should not be blank")


class BuildError(CoworldAuthorError):
    """The project is at fault: its template, Compose file, Dockerfile, viewer hook or player files."""

    def __init__(self, message: str, remedy: str | None = None, *, log: str = "") -> None:
        super().__init__(message, remedy)
        self.log = log
        """The end of the failed command's output; untrusted text."""


class BaseImageError(UnavailableError):
    """A base image, or an image that is only pulled, is neither on this machine nor to be had from its registry."""


def refusal(message: str, problems: Iterable[Problem]) -> BuildError:
    """The error for problems in the author's files, each at its line and with its own remedy."""
    lines = [message]
    for problem in problems:
        lines.append(str(problem))
        if problem.location.excerpt:
            lines += [f"  | {problem.location.excerpt}", f"  | {' ' * (problem.location.caret or 0)}^"]
        lines.append(f"  {problem.remedy}")
    return BuildError("\n".join(lines))


def build_failure(service: str, build: Finished) -> CoworldAuthorError:
    """The error for a build that exited non-zero."""
    last_line = build.tail.rpartition("\n")[2]
    if _ENGINE_GONE.search(last_line):
        return CannotJudgeError(f"The Docker engine went away while building {service}: {last_line}", ENGINE_REMEDY)
    if "no space left on device" in build.tail.lower():
        return CannotJudgeError(f"The disk filled up while building {service}.", "Free space; see `docker system df`.")
    if base := _missing_base(build):
        return BaseImageError(
            f"The base image {base} of service {service} cannot be had: {last_line}",
            f"Check the name, your network and `docker login`; or load a linux/amd64 {base} with `docker load`.",
        )
    if "exec format error" in build.tail:
        return CannotJudgeError(
            f"The engine could not run a linux/amd64 program while building {service} (exec format error).",
            "Turn on amd64 emulation (Rosetta or QEMU), and check that the base image is built for amd64.",
        )
    return BuildError(
        f"The image of service {service} did not build: {last_line}",
        "Correct the Dockerfile, or the service's `build` in the Compose file.",
        log=build.tail,
    )


def _missing_base(build: Finished) -> str | None:
    if _BAD_NAME.search(build.tail):
        return None
    if named := _BUILDKIT_BASE.search(build.tail) or _CLASSIC_COPY.search(build.tail):
        return named[1]
    # The classic builder's reasons vary with the registry, but it has always just announced a FROM.
    steps = _CLASSIC_STEP.findall(build.output)
    named = _CLASSIC_FROM.match(steps[-1]) if steps else None
    return named[1] if named else None
