"""Describes checks from their declarations."""

import re
from collections.abc import Iterator
from itertools import groupby

from coworld_author.checks.catalogue import all_checks
from coworld_author.checks.declaration import Check

_PREFACE = """\
# Checks

<!-- Generated from the checks' declarations by `python -m coworld_author.reference`. -->

`coworld-author explain CHECK` prints any entry of this page. `--select` and `--ignore` take an id or a family, and a
[waiver](settings.md#waivers) accepts a finding with a reason.

| Status | When |
|---|---|
| `pass` | The evidence was there and shows that the check holds |
| `fail` | The official tool or the platform would refuse it, or the evidence shows a written contract broken |
| `warn` | Advice from the guides, or a heuristic that a sound game can trip |
| `unchecked` | It applies, but the evidence could not be had or does not decide; the reason says how to get it |
| `skip` | It does not apply to this game, or was not asked for |
| `waived` | The project's settings accept it; the reason is shown |
"""


def commands_of(check: Check) -> list[str]:
    """As a user types them."""
    return ["certify --quick" if command == "quick" else command for command in check.commands]


def checks_page() -> str:
    return "\n".join((_PREFACE, *_sections()))


def _sections() -> Iterator[str]:
    families = {family: list(checks) for family, checks in groupby(all_checks(), lambda check: check.family)}
    yield "Families: " + ", ".join(f"[{family}](#{family})" for family in families) + ".\n"
    for family, checks in families.items():
        yield f"## {family}\n"
        for check in checks:
            step = f" Official step: `{check.step}`." if check.step else ""
            yield f"### {check.id}\n"
            yield f"**{_markdown(check.title)}.** {_markdown(check.why)}\n"
            yield f"Fix: {_markdown(check.fix)}\n"
            yield f"Run by: {', '.join(f'`{command}`' for command in commands_of(check))}.{step}\n"


def _markdown(prose: str) -> str:
    """Declarations are plain text with `code`; outside code, nothing may turn into markup."""
    return re.sub(r"(`[^`]*`)|([<*\\])", lambda match: match[1] or f"\\{match[2]}", prose)
