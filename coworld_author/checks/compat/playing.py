"""What the episodes of the two versions show: the old players, the fields that they are sent, and the rules."""

from collections.abc import Iterator
from dataclasses import replace

from coworld_author.analysis.compat.fields import Change, Fields, read_fields
from coworld_author.analysis.compat.players import Reading, read_players
from coworld_author.analysis.compat.rules import read_rules
from coworld_author.checks.compat.common import comparison_of, compat_check, previous_of, without_previous
from coworld_author.evidence.previous import Table
from coworld_author.evidence.terms import Capability
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Unchecked, fail, warn
from coworld_author.judge.played import once_per_case, unless_game_hosted
from coworld_author.manifest.text import counted, printable
from coworld_author.report.record import Exhibit

_MOST_NAMED = 6


def _outcome(reading: Reading) -> Outcome:
    if reading.status in ("pass", "unchecked"):
        return Seen(reading.message) if reading.status == "pass" else Unchecked(reading.message)
    finding = fail if reading.status == "fail" else warn
    return finding(printable(reading.message), episode=reading.episode, slot=reading.slot, exhibits=reading.exhibits)


def _first_cause(readings: list[tuple[Table, Reading]]) -> Iterator[Outcome]:
    """What breaks the fixture breaks the variants too, and is told once."""
    for status in ("fail", "warn"):
        for table, reading in (entry for entry in readings if entry[1].status == status):
            where = f" This is in variant {table.variant}." if table.key else ""
            yield _outcome(replace(reading, message=reading.message + where))
            return
    yield from (_outcome(reading) for _, reading in readings)


@once_per_case
def players_readings(case: Case) -> list[tuple[Table, Reading]]:
    comparison = comparison_of(case)
    if isinstance(comparison, Unchecked):
        return []
    return [(table, read_players(comparison, table)) for table in comparison.previous.tables]


@once_per_case
def rules_readings(case: Case) -> list[tuple[Table, Reading]]:
    comparison = comparison_of(case)
    if isinstance(comparison, Unchecked):
        return []
    return [(table, found) for table in comparison.previous.tables if (found := read_rules(comparison, table))]


@once_per_case
def fields_read(case: Case) -> list[Fields]:
    comparison = comparison_of(case)
    if isinstance(comparison, Unchecked):
        return []
    return read_fields(comparison)


@compat_check(
    "compat.players",
    "The previous version's players still play",
    why="A league moves to each new version without notice, and its entrants' players stay as they were.",
    fix="Go on accepting the old messages and sending the old fields, beside the new ones. Or release the game under "
    "a new name.",
)
def players(case: Case) -> Iterator[Outcome]:
    if isinstance(comparison := comparison_of(case), Unchecked):
        yield comparison
        return
    previous = previous_of(case)
    yield from _first_cause(players_readings(case))
    if previous.players_problem:
        yield Unchecked(previous.players_problem)
        yield Unchecked("Only recorded actions can stand in for the old players, and those read no frame.")
    for name in previous.shared_names:
        yield Seen(f"Both manifests name the image {name}, so what has that name today played both versions.")
    if previous.variants_left_out:
        yield Seen(f"Not played, to save time: the variants {', '.join(previous.variants_left_out)}.")


@compat_check(
    "compat.fields",
    "Seats are still sent every field that they were",
    why="An entrant's player may read any field, and not only those that the baselines read.",
    fix="Send the old field as it was, and put the new form under a new name beside it.",
    capabilities={Capability.RELAY},
    unless=lambda case: without_previous(case) or unless_game_hosted(case),
)
def fields(case: Case) -> Iterator[Outcome]:
    if isinstance(comparison := comparison_of(case), Unchecked):
        yield comparison
        return
    read = fields_read(case)
    changes: dict[tuple[str, str], Change] = {}
    for change in sorted((change for each in read for change in each.changes), key=lambda one: not one.is_certain):
        changes.setdefault((change.path or change.kind, change.what), change)
    if changes:
        yield _changed(list(changes.values()))
    elif compared := sum(each.compared for each in read):
        added = list(dict.fromkeys(path for each in read for path in each.added))
        new = f" New: {', '.join(added[:_MOST_NAMED])}." if added else ""
        yield Seen(printable(f"{counted(compared, 'field')} were compared.{new}"))
    if any(each.is_opaque for each in read):
        yield Unchecked("Frames that are not JSON name no fields, and their bytes did not repeat. See compat.players.")
    elif any(each.unchanged for each in read):
        yield Seen("The frames that are not JSON are as they were.")
    elif not (changes or any(each.compared for each in read)):
        yield Unchecked("No message of one kind was recorded from both versions.")


def _changed(changes: list[Change]) -> Outcome:
    def told(change: Change) -> str:
        messages = f"messages with {change.kind}" if change.kind else "messages"
        return f"In {messages}, `{change.path}` {change.what}." if change.path else f"The {messages} {change.what}."

    first, lines = changes[0], [printable(told(change)) for change in changes[:_MOST_NAMED]]
    lines += [f"And {len(changes) - _MOST_NAMED} more."] if len(changes) > _MOST_NAMED else []
    now = f"\nnow:    {first.now.preview(300)}" if first.now else ""
    exhibit = Exhibit(label="A frame of each version", text=f"before: {first.before.preview(300)}{now}")
    return (fail if first.is_certain else warn)("\n".join(lines), episode=first.episode, exhibits=[exhibit])


@compat_check(
    "compat.rules",
    "The same seed and actions give the same scores",
    why="A league keeps its ratings across versions, though they were earned under the old rules.",
    fix="If the change is meant, tell the league's entrants, and raise the version number to match.",
)
def rules(case: Case) -> Iterator[Outcome]:
    if isinstance(comparison := comparison_of(case), Unchecked):
        yield comparison
    elif any(reading.status == "fail" for _, reading in players_readings(case)):
        yield Blocked("compat.players")
    else:
        yield from _first_cause(rules_readings(case))
