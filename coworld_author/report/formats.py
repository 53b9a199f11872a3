"""Picks a renderer by name."""

from typing import TYPE_CHECKING, Literal, get_args

from coworld_author.errors import UsageError

if TYPE_CHECKING:
    from coworld_author.report.record import Report

Format = Literal["text", "json", "junit", "sarif", "github"]
FORMATS: tuple[Format, ...] = get_args(Format)


def render(report: "Report", format: Format = "text", *, strict: bool = False, colour: bool = False) -> str:
    """Return the report as `--format` prints it. With `strict`, what would fail `--strict` is marked as a failure."""
    if strict:
        report = report.as_strict()
    if format == "json":
        return report.model_dump_json(indent=2) + "\n"
    if format == "text":
        from click import unstyle

        from coworld_author.report.text import render_text

        return render_text(report) if colour else unstyle(render_text(report))
    from coworld_author.report import ci
    from coworld_author.report.publishing import publishable

    if format == "junit":
        return ci.render_junit(report, strict=report.strict)
    if format == "sarif":
        return ci.render_sarif(report, strict=report.strict)
    if format == "github":
        return render(publishable(report)) + ci.annotations(report, strict=report.strict)
    raise UsageError(f"There is no format named {format!r}.", f"Choose from {', '.join(FORMATS)}.")
