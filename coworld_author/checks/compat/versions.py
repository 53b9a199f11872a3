"""What the two manifests show, and whether the version number fits all that has changed."""

from collections.abc import Iterator

from packaging.version import InvalidVersion, Version

from coworld_author.analysis.compat.manifests import Loss, losses, other_changes
from coworld_author.checks.compat.common import comparison_of, compat_check, previous_of, without_previous
from coworld_author.checks.compat.playing import fields_read, players_readings, rules_readings
from coworld_author.judge.declaration import Case, Outcome, Seen, Unchecked, check, fail, warn
from coworld_author.judge.played import once_per_case
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.text import counted
from coworld_author.report.record import Cause

_MAJOR, _MINOR, _PATCH = range(3)
_NO_MANIFEST = Unchecked("The new manifest cannot be read; see the manifest checks.")


@once_per_case
def _old_manifest(case: Case) -> Manifest:
    return Manifest.model_validate(previous_of(case).manifest)


@once_per_case
def _losses(case: Case) -> list[Loss]:
    return list(losses(_old_manifest(case), case.manifest))


@check(
    "compat.config",
    "Variants, seat ranges and config keys are still there",
    why="A league names a variant, seats a number of entrants, and may set config keys of its own.",
    fix="Keep the old one beside the new. If no league uses it, waive this finding.",
    unless=without_previous,
)
def config(case: Case) -> Iterator[Outcome]:
    if case.source.manifest is None:
        yield _NO_MANIFEST
        return
    for loss in _losses(case):
        yield (fail if loss.is_certain else warn)(loss.message, location=case.source.locate(*loss.at))
    yield Seen(f"{counted(len(_old_manifest(case).variants), 'variant')}, the seats and the config keys were compared.")


@compat_check(
    "compat.version",
    "The version number fits what changed",
    why="The number is all that tells entrants whether to look at their players again.",
    fix="Raise the first number for what breaks players or leagues, and the second for other rules or additions. "
    "Before 1.0, raise the second and the third number instead.",
)
def version(case: Case) -> Iterator[Outcome]:
    if case.source.manifest is None:
        yield _NO_MANIFEST
        return
    level, what = _what_changed(case)
    before, now = _parsed(previous_of(case).version), _parsed(case.source.manifest.game.version)
    is_known = level == _MAJOR or _all_was_seen(case)
    unknown = Unchecked("The other compat checks did not show all that has changed.")
    if before is None or now is None:
        number = ("the first number", "the second number", "only the last number")[level]
        advice = f"the next version should be {_next(before, level)}" if before else f"raise {number} of the version"
        # The hint is shown in the terminal, where a note is not.
        yield Seen(f"{what}, so {advice}.", Cause.OUT_OF_DATE if level < _PATCH else None) if is_known else unknown
        return
    wanted, location = _next(before, level), case.source.locate("game", "version")
    if now < before:
        yield warn(f"Version {now} is lower than {before}, the previous one.", f"Use {wanted}.", location=location)
    elif level < _PATCH and Version(now.base_version) < wanted and not (before.is_prerelease and now > before):
        how = "keeps the number" if now == before else f"is too small a step from {before}"
        yield warn(f"{what}, and version {now} {how}.", f"Use {wanted}.", location=location)
    elif not is_known:
        yield unknown
    elif now == before:
        yield Seen(f"{what}. Both are numbered {now}; an upload needs a new number, such as {wanted}.")
    else:
        yield Seen(f"{what}, and {before} to {now} fits that.")


def _parsed(version: str | None) -> Version | None:
    try:
        parsed = Version(version or "")
    except InvalidVersion:
        return None
    return parsed if any(parsed.release) else None  # Zero is what a trial build is given.


def _next(before: Version, level: int) -> Version:
    numbers = [*before.release, 0, 0][:3]
    place = level if before.major else min(level + 1, _PATCH)
    return Version(".".join(map(str, [*numbers[:place], numbers[place] + 1, 0, 0][:3])))


def _what_changed(case: Case) -> tuple[int, str]:
    changes = [change for each in fields_read(case) for change in each.changes]
    if any(reading.status == "fail" for _, reading in players_readings(case)):
        return _MAJOR, "The old players no longer play"
    if any(change.is_certain for change in changes):
        return _MAJOR, "A field that players may read has changed"
    if any(loss.is_certain for loss in _losses(case)):
        return _MAJOR, "Something that a league may use is gone"
    if any(reading.status == "warn" for _, reading in rules_readings(case)):
        return _MINOR, "The rules have changed"
    if other := next(other_changes(_old_manifest(case), case.manifest), None):
        return _MINOR, other[0].upper() + other[1:]
    return _PATCH, "Nothing that a player or a league relies on was seen to change"


def _all_was_seen(case: Case) -> bool:
    readings = [reading for _, reading in (*players_readings(case), *rules_readings(case))]
    is_played = not isinstance(comparison_of(case), Unchecked) and not previous_of(case).players_problem
    return is_played and all(reading.status != "unchecked" for reading in readings)
