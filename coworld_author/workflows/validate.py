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
    sources = [path if isinstance(path, ManifestSource) else load_source(Path(path)) for path in paths]
    if not sources:
        raise UsageError("No manifest was given.")
    results = judge([Case("validate", source, load_settings(source.project)) for source in sources], selection)
    return Report(
        command="validate",
        verdict=verdict_of(results),
        subject=", ".join(source.name for source in sources),
        checks=results,
    )
