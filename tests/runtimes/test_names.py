"""Outside runtimes/, code asks what a runtime can do, never which one it is."""

import ast

import pytest

from coworld_author.runtimes.registry import RUNTIMES
from tests.support.specimen import REPOSITORY

PACKAGE = REPOSITORY / "coworld_author"


def lines_naming_a_runtime(code):
    """`docker` is also a program, which may be looked for and may start a command line."""
    nodes = list(ast.walk(ast.parse(code)))
    programs = {node.elts[0] for node in nodes if isinstance(node, ast.List) and node.elts}
    programs |= {
        node.args[0] for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func) == "shutil.which"
    }
    names = [node for node in nodes if isinstance(node, ast.Constant) and node.value in RUNTIMES]
    return [node.lineno for node in names if not (node.value == "docker" and node in programs)]


@pytest.mark.parametrize("code", ['name == "docker"', 'name in ("process",)', 'Choice(["docker", "process"])'])
def test_a_name_is_found(code):
    assert lines_naming_a_runtime(code) == [1]


def test_nothing_outside_runtimes_tests_or_lists_a_name():
    texts = {path: path.read_text("utf-8") for path in PACKAGE.rglob("*.py") if path.parent.name != "runtimes"}
    suspects = {path: text for path, text in texts.items() if any(name in text for name in RUNTIMES)}
    assert suspects
    assert [f"{path}:{line}" for path, text in suspects.items() for line in lines_naming_a_runtime(text)] == []
