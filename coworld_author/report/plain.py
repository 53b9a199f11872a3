"""What the formats for machines share: findings as unstyled text, and their places in a repository."""

import os
from pathlib import Path

from click import unstyle

from coworld_author.report.record import CheckResult, Finding, Location, Report
from coworld_author.report.text import finding_lines


def findings_text(result: CheckResult) -> str:
    return "\n\n".join(unstyle("\n".join(finding_lines(result, finding))) for finding in result.findings)


def message_with_fix(finding: Finding) -> str:
    again = f"\nAgain: {finding.reproduce}" if finding.reproduce and finding.episode else ""
    return f"{finding.message}\nFix: {finding.remedy}{again}"


def place_of(finding: Finding, report: Report) -> Location | None:
    """A finding about play has no line of its own, and is put at the top of the manifest."""
    manifest = report.provenance.get("manifest")
    return finding.location or (Location(file=manifest, line=1) if manifest and os.path.isfile(manifest) else None)


def repository_path(file: str) -> Path:
    """Relative to the checkout when the file is in it, which is how code hosts match a finding to a line."""
    root, path = Path(os.environ.get("GITHUB_WORKSPACE") or ".").resolve(), Path(file).resolve()
    return path.relative_to(root) if path.is_relative_to(root) else path
