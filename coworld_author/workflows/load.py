"""Reads a manifest or a saved report for a program."""

import os
from pathlib import Path

from pydantic import ValidationError

from coworld_author.errors import ManifestError, UsageError
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.source import load_source
from coworld_author.report.record import Report


def load(path: str | os.PathLike[str] = ".") -> Manifest:
    """Read a project folder, a template or a built manifest. `validate` lists every problem; this raises the first."""
    source = load_source(Path(path))
    if source.manifest is None:
        problem = source.problems[0]
        place = ":".join(str(part) for part in (problem.location.file, problem.location.line) if part)
        raise ManifestError(f"{place}: {problem.message}", problem.remedy)
    return source.manifest


def load_report(path: str | os.PathLike[str]) -> Report:
    """Read a `report.json`, or the one in an output folder."""
    file = Path(path, "report.json") if os.path.isdir(path) else Path(path)
    try:
        return Report.model_validate_json(file.read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.") from None
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the document"
        remedy = "If a newer coworld-author wrote it, upgrade."
        raise UsageError(f"{file} is not a report: {place}: {first['msg']}.", remedy) from None
