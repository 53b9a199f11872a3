"""Judges manifests with no Docker and no network."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from coworld_author.checks.case import Case
from coworld_author.checks.catalogue import Selection
from coworld_author.checks.engine import judge, verdict_of
from coworld_author.errors import UsageError
from coworld_author.manifest.source import ManifestSource, load_source
from coworld_author.report.record import Report
from coworld_author.settings import load_settings


def validate(
    paths: Iterable[str | os.PathLike[str] | ManifestSource], *, select: Sequence[str] = (), ignore: Sequence[str] = ()
) -> Report:
    """Judge project folders, templates or built manifests, and return one report for them all."""
    selection = Selection(select, ignore)
    selection.chosen("validate")
    given = [path if isinstance(path, ManifestSource) else load_source(Path(path)) for path in paths]
    # A folder and the template in it are one manifest.
    sources = list({os.path.realpath(source.path) if source.path else id(source): source for source in given}.values())
    if not sources:
        raise UsageError("No manifest was given.")
    results = judge([Case("validate", source, load_settings(source.project)) for source in sources], selection)
    for result in results:
        # A template and its built manifest share their settings file.
        result.findings = list({finding.model_dump_json(): finding for finding in result.findings}.values())
    return Report(
        command="validate",
        verdict=verdict_of(results),
        subject=", ".join(source.name for source in sources) if len(sources) <= 3 else f"{len(sources)} manifests",
        checks=results,
    )
