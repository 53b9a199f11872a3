"""Why a build stopped."""

from collections.abc import Iterable

from coworld_author.errors import CannotJudgeError, CoworldAuthorError
from coworld_author.manifest.text import Problem


class BuildError(CoworldAuthorError):
    """The project is at fault: its template, Compose file, Dockerfile, viewer hook or player files."""

    def __init__(self, message: str, remedy: str | None = None, *, log: str = "") -> None:
        super().__init__(message, remedy)
        self.log = log
        """The end of the failed command's output; untrusted text."""


class BaseImageError(CannotJudgeError):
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
