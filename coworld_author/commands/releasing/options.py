"""What a release was asked to do, and the secrets that it was given."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from coworld_author.errors import UsageError
from coworld_author.evidence.hosted_record import Attestable
from coworld_author.judge.registry import Selection

Visibility = Literal["public", "private"]

_SECRET = re.compile(r"(?P<name>\w[\w.-]{0,127})(?:=env:(?P<variable>\w+)|=file:(?P<file>.+))?", re.ASCII)
_FORMS = "Write NAME for the variable of that name, NAME=env:VARIABLE or NAME=file:PATH. A value is never taken here."
_LARGEST_SECRET = 2**20
_UPLOAD_CHECKS = ("hosted.smoke", "hosted.certification")


@dataclass(frozen=True)
class ReleaseOptions:
    version: str
    visibility: Visibility | None
    server: str
    dry_run: bool
    against: str | None
    league: str | None
    variant: str
    episodes: int
    attempt: int
    attest: Sequence[Attestable]
    attested_by: str | None
    jobs: int | None
    timeout_seconds: float
    wait_seconds: float
    selection: Selection
    strict: bool
    secrets: Mapping[str, bytes] = field(repr=False)

    @property
    def hosted_selection(self) -> Selection:
        """Looking at one check does not lift the guard of the platform's own two; only ignoring them does."""
        select = self.selection.select
        return Selection([*select, *_UPLOAD_CHECKS] if select else [], self.selection.ignore)


def secret_variables(entries: Sequence[str]) -> list[str]:
    forms = filter(None, map(_SECRET.fullmatch, entries))
    return [form["variable"] or form["name"] for form in forms if not form["file"]]


def read_secrets(entries: Sequence[str], *, dry_run: bool) -> dict[str, bytes]:
    """A dry run needs only their names. No entry is echoed in an error: a mistyped one may be the secret itself."""
    secrets = {}
    for number, entry in enumerate(entries, 1):
        which = f"--secret number {number}"
        if (form := _SECRET.fullmatch(entry)) is None:
            raise UsageError(f"{which} does not say where its value is.", _FORMS)
        if form["name"] in secrets:
            raise UsageError(f"{which} has the name of an earlier one.", "Give each secret once.")
        secrets[form["name"]] = b"" if dry_run else _value(form, which)
    return secrets


def _value(form: re.Match[str], which: str) -> bytes:
    if form["file"] is None:
        if value := os.fsencode(os.environ.get(form["variable"] or form["name"], "")):
            return value
        raise UsageError(f"{which} names a variable that is empty or not set.", _FORMS)
    try:
        with Path(form["file"]).expanduser().open("rb") as file:
            value = file.read(_LARGEST_SECRET + 1)
    except OSError as error:
        raise UsageError(
            f"{which} names a file that cannot be read: {error.strerror}.", "Check the path after `file:`."
        ) from None
    if not 0 < len(value) <= _LARGEST_SECRET:
        raise UsageError(
            f"{which} names a file that is {'larger than 1 MiB' if value else 'empty'}.",
            "Check the path after `file:`.",
        )
    return value
