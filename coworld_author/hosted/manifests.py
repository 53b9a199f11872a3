"""Reads the manifest that the platform stores."""

import json
from typing import Any

from pydantic import ValidationError

from coworld_author.manifest.model import Manifest
from coworld_author.manifest.source import ManifestSource, source_from_bytes


def hosted_source(data: bytes, coworld_id: str) -> ManifestSource:
    """The platform accepted it, so a key that our model lacks is passed over."""
    source = source_from_bytes(data, f"the manifest of {coworld_id}")
    if source.manifest or not isinstance(source.document, dict):
        return source
    document = json.loads(json.dumps(source.document))
    try:
        Manifest.model_validate(document)
    except ValidationError as error:
        for problem in error.errors():
            if problem["type"] == "extra_forbidden" or problem["input"] is None:
                _remove(document, problem["loc"])
    try:
        return ManifestSource(source.name, None, data, source.parsed, Manifest.model_validate(document))
    except ValidationError:
        return source


def _remove(node: Any, path: tuple[str | int, ...]) -> None:
    try:
        for key in path[:-1]:
            node = node[key]
        node.pop(path[-1], None)
    except (LookupError, TypeError, AttributeError):
        return
