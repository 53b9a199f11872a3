"""Leaks that show with no settings. Nothing says that the value is a secret, so they only warn."""

import json
from collections.abc import Iterator

from coworld_author.analysis.secrets.fields import is_within
from coworld_author.analysis.secrets.masks import ABSENT, Masked, masked_on_global
from coworld_author.analysis.secrets.story import Story, Viewer
from coworld_author.analysis.secrets.tracking import Private, Tracked
from coworld_author.checks.privacy.common import (
    OTHER_DEALS,
    audience,
    privates,
    stories,
    unreadable,
    unwatched,
    verdicts,
    written,
)
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.terms import Kind
from coworld_author.judge.declaration import Case, Outcome, Seen, Skip, check, warn
from coworld_author.judge.played import Episodes, once_per_case
from coworld_author.manifest.text import counted
from coworld_author.report.record import Exhibit, Finding

_MOST_NAMED = 5
_MOST_ROWS = 8
_NO_FIELDS = Skip("The game's frames are binary, so they have no fields to compare.")


@once_per_case
def _failed(case: Case) -> dict[str, set[str]]:
    """For each declared secret that `privacy.fields` fails, where it shows."""
    leaks = {verdict.held.secret.path: verdict.leaks() for verdict in verdicts(case)}
    return {path: {leak.first.field.pattern for leak in found} for path, found in leaks.items() if found}


@once_per_case
def _masked(case: Case) -> list[Masked]:
    """A declared secret's own path is judged by its declaration."""
    judged = {pattern for verdict in verdicts(case) for pattern in verdict.held.patterns}.union(*_failed(case).values())
    found = masked_on_global(stories(case))
    return [each for each in found if not any(_overlap(each.field.pattern, pattern) for pattern in judged)]


def _is_opaque(story: Story, viewer: Viewer) -> bool:
    return not story.has_fields[viewer] or 2 * len(unreadable(story, viewer)) > len(story.in_play(viewer))


def _overlap(one: str, other: str) -> bool:
    return is_within(one, other) or is_within(other, one)


def _if_meant(patterns: list[str]) -> str:
    return f"If anyone may know it, say so under [game] in the settings:\npublic_fields = {_toml_list(patterns)}"


def _toml_list(patterns: list[str]) -> str:
    """A literal string is the easier to read, but cannot hold an apostrophe."""
    return "[" + ", ".join(f"'{x}'" if '"' in x and "'" not in x else json.dumps(x) for x in patterns) + "]"


@check(
    "privacy.spectator",
    "/global shows nothing that is kept from seats",
    why="/global needs no token and players can reach it, so a player can read there what its own frames leave out.",
    fix="Send /global only what every seat may see, and keep the rest for the replay.",
    on=Episodes(Kind.ORDINARY, beside=OTHER_DEALS, runtime="platform-hosted"),
    compares=True,
)
def spectator(case: Case, episode: Episode) -> Iterator[Outcome]:
    if not stories(case):
        return
    main = stories(case)[0]
    if found := _masked(case):
        patterns = [each.field.pattern for each in found]
        more = f" and {len(found) - _MOST_NAMED} more" if len(found) > _MOST_NAMED else ""
        yield warn(
            f"/global shows what is kept from seats: {', '.join(patterns[:_MOST_NAMED])}{more}.",
            f"Players can read /global. Send it only what every seat may see. {_if_meant(patterns)}",
            episode=found[0].story.episode.name,
            exhibits=[Exhibit(label="At one moment", text="\n".join(map(_side_by_side, found[:_MOST_ROWS])))],
        )
    elif main.shown[None] and (_is_opaque(main, None) or all(_is_opaque(main, slot) for slot in main.slots)):
        yield _NO_FIELDS
    else:
        yield unwatched(stories(case)[:3]) or Seen()


def _side_by_side(masked: Masked) -> str:
    seat = "no seat is sent it" if masked.seat is None else f"seat {masked.seat.viewer} has "
    mask = "" if masked.seat is None else "nothing there" if masked.mask is ABSENT else written(masked.mask)
    about = f" of seat {masked.field.seat}" if masked.field.is_entry else ""
    return f"{masked.field.pattern}{about}: /global has {written(masked.field.value)}; {seat}{mask}"


@check(
    "privacy.tracking",
    "Nothing that others see follows one seat's private value",
    why="A secret under another key, in another spelling or as a telltale flag is still given away. A player can learn "
    "the rule from a few replays.",
    fix="Work out what others see from public state alone.",
    on=Episodes(Kind.ORDINARY, beside=(*OTHER_DEALS, Kind.SECRETS), runtime="platform-hosted"),
    compares=True,
)
def tracking(case: Case, episode: Episode) -> Iterator[Outcome]:
    if not stories(case):
        return
    main, found = stories(case)[0], privates(case)
    reported = [each.field.pattern for each in _masked(case)]
    for private in found:
        path = private.candidate.secret.path
        if path in _failed(case) or any(_overlap(path, pattern) for pattern in reported):
            continue
        sure = [each for each in private.tracked if each.is_sure]
        patterns = [each.sights[0].field.pattern for each in sure]
        if sure and not any(_overlap(one, other) for one in patterns for other in reported):
            reported += patterns
            yield _follows(private, sure[0])
    if found and all(len(each.held.deals) < 2 for each in found):
        yield Skip("Only one deal was seen, so there was nothing to compare it with.")
    elif found:
        paths = ", ".join(each.candidate.secret.path for each in found[:_MOST_NAMED])
        deals = counted(max(len(each.held.deals) for each in found), "deal")
        yield unwatched(stories(case)) or Seen(f"Compared {paths} with what others saw in {deals}.")
    elif any(main.shown[slot] and _is_opaque(main, slot) for slot in main.slots):
        yield _NO_FIELDS
    else:
        yield Skip("No seat was seen to be told a value of its own.")


def _follows(private: Private, tracked: Tracked) -> Finding:
    path, (shown, field, holding) = private.candidate.secret.path, tracked.sights[0]
    rows = [
        f"{each.holding.story.episode.name}, seat {each.holding.owner}: "
        f"{written(each.holding.value)} -> {written(each.field.value)}"
        for each in tracked.sights[:_MOST_ROWS]
    ]
    deals = counted(len({each.holding.story for each in tracked.sights}), "deal")
    verb = "repeats" if tracked.is_copy else "follows"
    return warn(
        f"{field.pattern}, {audience(shown.viewer)}, {verb} a seat's own {path} before anything has been played.",
        f"Work out what others see from public state alone. {_if_meant([field.pattern])}",
        episode=holding.story.episode.name,
        slot=shown.viewer,
        exhibits=[Exhibit(label=f"What the seat was told, and what others saw, in {deals}", text="\n".join(rows))],
    )
