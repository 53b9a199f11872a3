"""Errors that end a command with a message and an exit code, never a traceback."""


class CoworldAuthorError(Exception):
    """The base of every error that this package raises on purpose."""

    exit_code = 1

    def __init__(self, message: str, remedy: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.remedy = remedy

    @property
    def with_remedy(self) -> str:
        return f"{self.message} {self.remedy or ''}".strip()


class UsageError(CoworldAuthorError):
    """The arguments are wrong, or a path does not exist."""

    exit_code = 2


class CannotJudgeError(CoworldAuthorError):
    """This machine lacks something that the work needs: an engine, a credential, disk space."""

    exit_code = 3


class ManifestError(CoworldAuthorError):
    """A manifest cannot be read into the model."""


class UnavailableError(CannotJudgeError):
    """This machine lacks what one runtime needs, so `auto` may try the next."""


class NotPlayableError(CoworldAuthorError):
    """The project has a fault that a check reports; the message says which."""


class DamagedEvidenceError(CannotJudgeError, UsageError):
    """A saved file is not as the run left it. It exits with 3, and a caller may still catch it as a `UsageError`."""

    def __init__(self, file: str, problem: str, remedy: str = "Restore the file, or run the command again.") -> None:
        super().__init__(f"The evidence is damaged: {file} {problem}.", remedy)
