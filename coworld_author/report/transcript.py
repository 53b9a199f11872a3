"""The report as one HTML page."""

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from coworld_author.evidence.folder import Evidence
from coworld_author.report.record import Report
from coworld_author.report.text import counts_text, official_text
from coworld_author.report.untrusted import inert
from coworld_author.resources import resource_folder


def render_transcript(report: Report, evidence: Evidence) -> str:
    environment = Environment(
        loader=FileSystemLoader(resource_folder("templates") / "transcript"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: inert(value) if type(value) is str else value,
    )
    return environment.get_template("transcript.html.j2").render(
        report=report, episodes=evidence.attempts, counts=counts_text(report), official=official_text(report)
    )
