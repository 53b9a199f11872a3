"""Reads manifests and saved reports, and judges manifests, with no Docker and no network."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic import ValidationError

from coworld_author.defaults import listed
from coworld_author.errors import ManifestError, UsageError
from coworld_author.judge.declaration import Case, PlumbingFacts
from coworld_author.judge.engine import judge, unreported_cause, verdict_of
from coworld_author.judge.registry import Selection
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.settings import load_settings
from coworld_author.manifest.source import ManifestSource, load_source
from coworld_author.report.record import Report


def validate(
    paths: Iterable[str | os.PathLike[str] | ManifestSource], *, select: Sequence[str] = (), ignore: Sequence[str] = ()
) -> Report:
    """Judge project folders, templates or built manifests, and return one report for them all."""
    selection = Selection(select, ignore)
    selection.chosen("validate")
    given = [path if isinstance(path, ManifestSource) else load_source(Path(path)) for path in listed(paths)]
    # A folder and the template in it are one manifest.
    sources = list({os.path.realpath(source.path) if source.path else id(source): source for source in given}.values())
    if not sources:
        raise UsageError("No manifest was given.", "Give a project folder, a template or a built manifest.")
    cases = [Case("validate", source, load_settings(source.project), plumbing=_plumbing(source)) for source in sources]
    results = judge(cases, selection)
    for result in results:
        # A template and its built manifest share their settings file.
        result.findings = list({finding.model_dump_json(): finding for finding in result.findings}.values())
    return Report(
        command="validate",
        verdict=verdict_of(results),
        subject=", ".join(source.name for source in sources) if len(sources) <= 3 else f"{len(sources)} manifests",
        checks=results,
        obstacle=next(filter(None, (unreported_cause(case, results) for case in cases)), None),
    )


def _plumbing(source: ManifestSource) -> PlumbingFacts | None:
    if source.project is None or not os.path.isdir(source.project / "plumbing"):
        return None
    from coworld_author.scaffold.freshness import plumbing_facts  # Only a generated project pays for it.

    return plumbing_facts(source.project)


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
        raise UsageError(
            f"Cannot read {file}: {error.strerror}.", "Give a report.json, or the output folder that holds one."
        ) from None
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the document"
        remedy = "If a newer coworld-author wrote it, upgrade."
        raise UsageError(f"{file} is not a report: {place}: {first['msg']}.", remedy) from None
