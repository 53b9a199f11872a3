import ast
from pathlib import Path

from coworld_author.judge.registry import all_checks


def marked_ids():
    """The check ids in every `trips(...)` of the suite, read from the source so that a partial run sees them all."""
    calls = (
        node
        for file in Path(__file__).parent.rglob("test_*.py")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == "trips"
    )
    texts = (argument.value for call in calls for argument in call.args if isinstance(argument, ast.Constant))
    return {text for text in texts if isinstance(text, str)}


def test_every_check_has_a_case_that_makes_it_fail_or_warn():
    assert {check.id for check in all_checks()} - marked_ids() == set()
