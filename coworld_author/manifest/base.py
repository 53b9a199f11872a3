"""What every part of the manifest model shares."""

import re
from pathlib import PurePosixPath
from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic_core import PydanticCustomError

JsonObject = dict[str, Any]
JsonPath = tuple[str | int, ...]

RULE = "coworld_rule"
"""The pydantic error type of our own rules; `shape.py` shows their wording as it is."""

_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")


class Part(BaseModel):
    """An object of the manifest."""

    # Not strict: the platform takes "20" for an integer, and our verdicts must agree with it.
    # Descriptions are Field arguments because attribute docstrings make pydantic parse the source at import.
    model_config = ConfigDict(extra="forbid", defer_build=True, serialize_by_alias=True)


def broken_rule(message: str, remedy: str, at: JsonPath = ()) -> PydanticCustomError:
    """The error that a validator raises; `at` leads from the validated value to the one at fault."""
    return PydanticCustomError(RULE, "{message}", {"message": message, "remedy": remedy, "at": at})


def is_digest(reference: str) -> bool:
    """Whether upload has replaced this path with the hash of its content."""
    return reference.startswith("sha256:")


def package_reference(reference: str) -> str:
    """Accept a path inside the package, or a content digest."""
    if is_digest(reference):
        if not _DIGEST.fullmatch(reference):
            raise broken_rule(
                "is not a well-formed digest",
                "Write a path relative to the manifest, or `sha256:` and 64 lower-case hex digits.",
            )
        return reference
    path = PurePosixPath(reference)
    if path.is_absolute() or ".." in path.parts:
        raise broken_rule("leaves the package", "Write a path relative to the manifest, with no leading / and no `..`.")
    return reference
