"""What every part of the manifest model shares."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic_core import PydanticCustomError

JsonObject = dict[str, Any]
JsonPath = tuple[str | int, ...]

RULE = "coworld_rule"
"""The pydantic error type of our own rules; `shape.py` shows their wording as it is."""

_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")


class BrokenRule(NamedTuple):
    message: str
    """The end of a sentence about the value."""
    remedy: str
    at: JsonPath = ()


class BrokenFieldError(Exception):
    """A field was read that a salvaged manifest had to leave out."""


class Part(BaseModel):
    """An object of the manifest."""

    # Not strict: the platform takes "20" for an integer, and our verdicts must agree with it.
    # Descriptions are Field arguments because attribute docstrings make pydantic parse the source at import.
    model_config = ConfigDict(extra="forbid", defer_build=True, serialize_by_alias=True)

    def broken_rules(self) -> Iterator[BrokenRule]:
        """What is wrong between its fields. Apart from the validator, which can raise only one, to list them all."""
        yield from ()

    @model_validator(mode="after")
    def _keeps_its_rules(self) -> Self:
        for rule in self.broken_rules():
            raise PydanticCustomError(RULE, "{message}", {**rule._asdict(), "between_fields": True})
        return self

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in type(self).model_fields:
                raise BrokenFieldError(name)
            return super().__getattr__(name)


def broken_rule(message: str, remedy: str) -> PydanticCustomError:
    """The error that the validator of one field raises."""
    return PydanticCustomError(RULE, "{message}", {"message": message, "remedy": remedy})


def value_at(document: Any, path: JsonPath) -> Any:
    """Raises `LookupError` or `TypeError` if the document has no such place."""
    for key in path:
        document = document[key]
    return document


def set_at(document: Any, path: JsonPath, value: Any) -> None:
    value_at(document, path[:-1])[path[-1]] = value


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
