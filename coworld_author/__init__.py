"""Authoring tools for Coworld games. Only the names exported here are public."""

import importlib
from typing import TYPE_CHECKING

from coworld_author._version import __version__

if TYPE_CHECKING:
    from coworld_author.errors import CannotJudgeError, CoworldAuthorError, ManifestError, UsageError
    from coworld_author.manifest.model import Manifest
    from coworld_author.report.formats import render
    from coworld_author.report.record import CheckResult, Finding, Report, Status
    from coworld_author.scaffold.project import new_project
    from coworld_author.workflows.certify import certify
    from coworld_author.workflows.load import load, load_report
    from coworld_author.workflows.run import run
    from coworld_author.workflows.validate import validate
    from coworld_author.workflows.verify import verify
    from coworld_author.workflows.verify_saved import verify_evidence

__all__ = [
    "CannotJudgeError",
    "CheckResult",
    "CoworldAuthorError",
    "Finding",
    "Manifest",
    "ManifestError",
    "Report",
    "Status",
    "UsageError",
    "__version__",
    "certify",
    "load",
    "load_report",
    "new_project",
    "render",
    "run",
    "validate",
    "verify",
    "verify_evidence",
]

# Imported on first use, so that `validate` and the pytest plugin do not pay for Docker or a browser.
_HOMES = {
    "errors": ("CannotJudgeError", "CoworldAuthorError", "ManifestError", "UsageError"),
    "manifest.model": ("Manifest",),
    "report.formats": ("render",),
    "report.record": ("CheckResult", "Finding", "Report", "Status"),
    "scaffold.project": ("new_project",),
    "workflows.certify": ("certify",),
    "workflows.load": ("load", "load_report"),
    "workflows.run": ("run",),
    "workflows.validate": ("validate",),
    "workflows.verify": ("verify",),
    "workflows.verify_saved": ("verify_evidence",),
}

if not TYPE_CHECKING:  # A type checker would take any misspelt name for valid.

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
