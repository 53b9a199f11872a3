"""Judges a document in memory, and reads the report."""

import json

from coworld_author.commands.validate import validate
from coworld_author.manifest.source import source_from_bytes

SCHEMA = "game.config_schema"
TOKENS = f"{SCHEMA}.properties.tokens"


def judged(document):
    text = document if isinstance(document, str) else json.dumps(document, indent=2)
    return validate([source_from_bytes(text.encode(), "m.json")])


def findings(report):
    return [(result.id, finding) for result in report.checks for finding in result.findings]


def only_finding(report, check_id):
    """One cause must give one finding, in the right check."""
    found = findings(report)
    assert [found_by for found_by, _ in found] == [check_id], found
    assert found[0][1].remedy
    return found[0][1]
