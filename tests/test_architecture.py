"""Holds the code to docs/architecture.md. The layers are in pyproject.toml, where `lint-imports` checks them."""

import re

from tests.support.specimen import REPOSITORY

PACKAGE = REPOSITORY / "coworld_author"


def test_the_page_lists_every_folder():
    listed = re.findall(r"^\| `coworld_author/(\w+)/`", (REPOSITORY / "docs/architecture.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(path.parent.name for path in PACKAGE.glob("*/__init__.py"))
