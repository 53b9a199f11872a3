"""The README's command works, and the manual names only what exists."""

import json
import re
import shlex

import click
import pytest

from coworld_author.cli import main
from coworld_author.judge.registry import FAMILIES, all_checks
from tests.support.command_line import run
from tests.support.specimen import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def readme_command():
    return shlex.split(re.search(r"^uv run coworld-author (.*)$", PAGES[0].read_text(), re.MULTILINE)[1])


@pytest.mark.long
def test_the_readmes_command_with_no_engine(tmp_path):
    no_engine = {"DOCKER_HOST": f"unix://{tmp_path}/none.sock"}
    done = run(*readme_command(), "--timeout-seconds", "20", cwd=REPOSITORY, env=no_engine)
    assert (done.returncode, "warn[" in done.stdout) == (0, False), done.stdout
    assert "PARTIAL  pearl-rush" in done.stdout


@pytest.mark.long
def test_the_readmes_command_passes_with_nothing_unchecked(docker_engine, browser_path, both_cores):
    done = run(*readme_command(), "--strict", "--budget-seconds", 900, "--format", "json", cwd=REPOSITORY)
    doubts = [check for check in json.loads(done.stdout)["checks"] if check["status"] not in ("pass", "skip")]
    assert (done.returncode, doubts) == (0, [])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_names_only_files_checks_and_options_that_exist(page):
    text = page.read_text()
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []

    named = set(re.findall(rf"`((?:{'|'.join(FAMILIES)})\.[a-z-]+)`", text))
    named -= {"results.roles"}  # A field of the results.
    assert {name for name in named if not name.endswith(".json")} <= {check.id for check in all_checks()}

    for name, rest in re.findall(r"^coworld-author ([a-z]+)([^#\n]*)", text, re.MULTILINE):
        command = main.get_command(click.Context(main), name)
        known = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
        assert set(re.findall(r"(?<!\S)--[a-z-]+", rest)) <= known


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_link_to_a_section_finds_its_heading(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", page.read_text())
    assert [(file, name) for file, name in links if name not in anchors_of(page.parent / (file or page.name))] == []


def test_the_index_lists_every_page():
    index = (REPOSITORY / "docs/README.md").read_text()
    assert [page.name for page in PAGES if page.name != "README.md" and f"]({page.name})" not in index] == []
