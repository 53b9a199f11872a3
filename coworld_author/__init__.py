"""Authoring tools for Coworld games. Only the names exported here are public."""

import importlib
from typing import TYPE_CHECKING

from coworld_author._version import __version__

if TYPE_CHECKING:
    from coworld_author.commands.balancing.command import balance
    from coworld_author.commands.certify import certify
    from coworld_author.commands.releasing.command import release
    from coworld_author.commands.run import run
    from coworld_author.commands.validate import load, load_report, validate
    from coworld_author.commands.verify import verify
    from coworld_author.commands.verify_saved import verify_evidence
    from coworld_author.commands.watching.rounds import watch
    from coworld_author.errors import CannotJudgeError, CoworldAuthorError, ManifestError, UsageError
    from coworld_author.manifest.model import Manifest
    from coworld_author.report.formats import render
    from coworld_author.report.record import CheckResult, Finding, Report, Status
    from coworld_author.scaffold.adopt import Adoption, init_project
    from coworld_author.scaffold.project import new_project
    from coworld_author.scaffold.upgrading import Upgrade, upgrade

__all__ = [
    "Adoption",
    "CannotJudgeError",
    "CheckResult",
    "CoworldAuthorError",
    "Finding",
    "Manifest",
    "ManifestError",
    "Report",
    "Status",
    "Upgrade",
    "UsageError",
    "__version__",
    "balance",
    "certify",
    "init_project",
    "load",
    "load_report",
    "new_project",
    "release",
    "render",
    "run",
    "upgrade",
    "validate",
    "verify",
    "verify_evidence",
    "watch",
]

# Imported on first use, so that `validate` and the pytest plugin do not pay for Docker or a browser.
_HOMES = {
    "errors": ("CannotJudgeError", "CoworldAuthorError", "ManifestError", "UsageError"),
    "manifest.model": ("Manifest",),
    "report.formats": ("render",),
    "report.record": ("CheckResult", "Finding", "Report", "Status"),
    "scaffold.adopt": ("Adoption", "init_project"),
    "scaffold.project": ("new_project",),
    "scaffold.upgrading": ("Upgrade", "upgrade"),
    "commands.balancing.command": ("balance",),
    "commands.certify": ("certify",),
    "commands.releasing.command": ("release",),
    "commands.run": ("run",),
    "commands.validate": ("load", "load_report", "validate"),
    "commands.verify": ("verify",),
    "commands.verify_saved": ("verify_evidence",),
    "commands.watching.rounds": ("watch",),
}

if not TYPE_CHECKING:  # A type checker would take any misspelt name for valid.

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
