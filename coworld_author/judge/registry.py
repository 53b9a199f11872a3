"""Loads the declared checks and picks those that a command line asks for."""

import importlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter

from coworld_author.defaults import listed
from coworld_author.errors import UsageError
from coworld_author.evidence.terms import Kind, Need
from coworld_author.judge.declaration import DECLARED, Check, Command
from coworld_author.manifest.spelling import closest

FAMILIES = (
    "manifest",
    "image",
    "contract",
    "results",
    "artifacts",
    "players",
    "seats",
    "seed",
    "privacy",
    "model",
    "variants",
    "replay",
    "pages",
    "logs",
    "compat",
    "balance",
    "hosted",
)


def all_checks(families: Sequence[str] = FAMILIES) -> list[Check]:
    for family in families:
        importlib.import_module(f"coworld_author.checks.{family}")
    return [check for family in families for check in DECLARED.values() if check.family == family]


def checks_for(command: Command) -> list[Check]:
    # Importing only what `validate` runs keeps it quick.
    families = ("manifest",) if command == "validate" else FAMILIES
    return [check for check in all_checks(families) if command in check.commands]


def with_prerequisites(checks: Iterable[Check], command: Command) -> list[Check]:
    """These checks and all that they require of the command's own, each after those that it requires."""
    known = {check.id: check for check in checks_for(command)}
    graph: dict[str, list[str]] = {}
    pending = [check.id for check in checks]
    for check_id in pending:
        if check_id not in graph:
            graph[check_id] = [required for required in known[check_id].requires if required in known]
            pending += graph[check_id]
    return [known[check_id] for check_id in TopologicalSorter(graph).static_order()]


def require_known(name: str) -> None:
    """Refuse a name that is neither a check id nor a family."""
    family = name.partition(".")[0]
    if name in FAMILIES or (family in FAMILIES and any(check.id == name for check in all_checks([family]))):
        return
    meant = closest(name, [*FAMILIES, *(check.id for check in all_checks())])
    hint = f"Did you mean {meant}? " if meant else ""
    raise UsageError(f"There is no check or family named {name!r}.", f"{hint}`coworld-author explain` lists them.")


@dataclass(frozen=True)
class Wanted:
    """What has to be collected for some checks to be judged."""

    kinds: frozenset[Kind]
    needs: frozenset[Need]


@dataclass(frozen=True)
class Selection:
    select: Sequence[str] = ()
    ignore: Sequence[str] = ()

    def __post_init__(self) -> None:
        vars(self).update(select=listed(self.select), ignore=listed(self.ignore))
        for name in (*self.select, *self.ignore):
            require_known(name)

    def includes(self, check: Check) -> bool:
        names = {check.id, check.family}
        return (not self.select or not names.isdisjoint(self.select)) and names.isdisjoint(self.ignore)

    def chosen(self, command: Command) -> list[Check]:
        chosen = [check for check in checks_for(command) if self.includes(check)]
        if not chosen:
            shown = "certify --quick" if command == "quick" else command
            raise UsageError(
                f"The selection leaves no check for `{shown}` to run.",
                "`coworld-author explain CHECK` says which commands run a check.",
            )
        return chosen

    def wanted(self, command: Command) -> Wanted:
        checks = with_prerequisites(self.chosen(command), command)
        kinds = frozenset(kind for check in checks for kind in check.kinds)
        return Wanted(kinds, frozenset(need for check in checks for need in check.needs))
