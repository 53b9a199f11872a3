"""JUnit XML: a suite for each family, and a case for each check."""

from itertools import groupby
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from coworld_author.report.plain import findings_text
from coworld_author.report.record import CheckResult, Report, Status
from coworld_author.report.untrusted import inert, one_line


def render_junit(report: Report, *, strict: bool) -> str:
    root = Element("testsuites", name=one_line(f"coworld-author {report.command}: {report.subject}"))
    if report.obstacle:
        suite = SubElement(root, "testsuite", name=report.command)
        case = SubElement(suite, "testcase", classname=report.command, name="could be judged")
        SubElement(case, "error", message=one_line(report.obstacle))
    for family, results in groupby(report.checks, lambda result: result.id.partition(".")[0]):
        suite = SubElement(root, "testsuite", name=family)
        suite.extend([_case(family, result, strict) for result in results])
    for parent in (root, *root):
        counted = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
        parent.attrib.update({name: str(len(list(parent.iter(tag)))) for name, tag in counted.items()})
    indent(root)
    document: bytes = tostring(root, encoding="us-ascii", xml_declaration=True)
    return document.decode() + "\n"


def _case(family: str, result: CheckResult, strict: bool) -> Element:
    case = Element("testcase", classname=family, name=result.id)
    reason = one_line(f"{result.status.value}: {result.reason}")
    if result.status == Status.FAIL or (strict and result.status == Status.WARN):
        failure = SubElement(case, "failure", type=result.status.value, message=one_line(result.findings[0].message))
        failure.text = findings_text(result)
    elif result.status in (Status.UNCHECKED, Status.SKIP, Status.WAIVED):
        SubElement(case, "error" if strict and result.status == Status.UNCHECKED else "skipped", message=reason)
    elif output := findings_text(result) or inert("\n".join(result.notes)):
        SubElement(case, "system-out").text = output
    return case
