"""Holds the code to docs/architecture.md."""

import ast
import re

from tests.support.specimen import REPOSITORY

PACKAGE = REPOSITORY / "coworld_author"
# Each may import only from those before it.
LAYERS = [
    *("_version", "errors", "resources", "report.record", "report.untrusted"),
    *("defaults", "evidence", "manifest", "analysis", "judge", "checks", "report", "reference"),
    *("scaffold", "build", "runtimes", "harness", "scenarios", "browser", "hosted"),
    *("commands", "__init__", "pytest_plugin", "cli", "__main__"),
]


def layer_of(module):
    return max((layer for layer in LAYERS if f"{module}.".startswith(f"{layer}.")), key=len)


def imports():
    for path in PACKAGE.rglob("*.py"):
        importer = ".".join(path.relative_to(PACKAGE).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                yield importer, node.module
            elif isinstance(node, ast.Import):
                yield from ((importer, alias.name) for alias in node.names)


def test_imports_run_one_way():
    ours = {
        (importer, imported.removeprefix("coworld_author").lstrip(".") or "__init__")
        for importer, imported in imports()
        if imported.startswith("coworld_author")
    }
    assert len(ours) > 100
    assert {pair for pair in ours if LAYERS.index(layer_of(pair[1])) > LAYERS.index(layer_of(pair[0]))} == set()


def test_checks_touch_no_socket_and_start_nothing():
    outside = {"asyncio", "docker", "http", "httpx", "playwright", "socket", "subprocess", "websockets"}
    assert {pair for pair in imports() if pair[0].startswith("checks.") and pair[1].split(".")[0] in outside} == set()


def test_the_page_lists_every_folder():
    listed = re.findall(r"^\| `coworld_author/(\w+)/`", (REPOSITORY / "docs/architecture.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(path.parent.name for path in PACKAGE.glob("*/__init__.py"))
