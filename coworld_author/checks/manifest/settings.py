"""The project's `coworld-author.toml`."""

from collections.abc import Iterator

from coworld_author.checks.case import Case
from coworld_author.checks.declaration import EVERY_LOCAL_COMMAND, Outcome, Seen, Skip, check
from coworld_author.checks.manifest.common import failing
from coworld_author.settings import SETTINGS_NAME


@check(
    "manifest.settings",
    "The project's settings can be read",
    why=f"While {SETTINGS_NAME} has a fault, none of it applies: not its waivers, its hints or its process runtime.",
    fix="Correct the setting at the place shown.",
    commands=EVERY_LOCAL_COMMAND,
)
def settings(case: Case) -> Iterator[Outcome]:
    if case.settings_source.path is None:
        yield Skip(f"There is no {SETTINGS_NAME}.")
    elif case.settings_source.problems:
        yield from map(failing, case.settings_source.problems)
    else:
        yield Seen()
