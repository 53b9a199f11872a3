"""Whether a variant's config reaches the game."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

from coworld_author.analysis.differences import KeyPath, leaves, parse
from coworld_author.evidence.episode import GLOBAL_FRAMES, Episode, seat_frames
from coworld_author.evidence.terms import Kind
from coworld_author.judge.declaration import Case, Outcome, Seen, Skip, check, warn
from coworld_author.judge.played import Episodes, first_of
from coworld_author.manifest.text import dotted, printable
from coworld_author.profile import schema_defaults

_FRAMES_READ = 12


@check(
    "variants.applied",
    "The game plays the config that a variant gives it",
    why="A fixture often equals the game's defaults, so a config that is never read shows only in a league.",
    fix="Merge the config over the defaults, not under them, and read every key that the schema offers.",
    on=Episodes(Kind.VARIANT, beside=[Kind.ORDINARY]),
)
def applied(case: Case, episode: Episode) -> Iterator[Outcome]:
    """The control is the fixture: it shows which keys the game repeats in its frames."""
    yield Skip("The game's frames repeat no value that a variant changes.")
    if (ordinary := first_of(case, Kind.ORDINARY)) is None:
        return
    usual, wanted = _settings(case, schema_defaults(case.manifest) | ordinary.config), _settings(case, episode.config)
    changed = [path for path in wanted if usual.get(path) is not None and wanted[path] != usual[path]]
    before, now = (_told(ordinary), _told(episode)) if changed else ({}, {})
    for path in changed:
        key, old, new = str(path[-1]), usual[path], wanted[path]
        if before.get(key) != {repr(old)} or key not in now:
            continue
        if now[key] != {repr(old)}:
            yield Seen()
            continue
        message = (
            f"Variant {episode.record.variant} sets `{printable(dotted(path))}` to {printable(repr(new))}, and the "
            f"game's frames still say {printable(repr(old))}, as in the fixture."
        )
        yield warn(message, episode=episode.name)


def _settings(case: Case, config: dict[str, Any]) -> dict[KeyPath, Any]:
    """Those whose name stands once, outside lists. The seed, the waits and the seats are the platform's and ours."""
    profile = case.profile
    ours = {profile.seed_key.value, *profile.waits.value, *profile.seat_count_keys.value}
    found = {path: value for path, value in leaves(config) if all(isinstance(key, str) for key in path)}
    names = Counter(path[-1] for path in found)
    return {path: value for path, value in found.items() if names[path[-1]] == 1 and dotted(path) not in ours}


def _told(episode: Episode) -> dict[str, set[str]]:
    """Every value that the opening frames have under each key."""
    values: dict[str, set[str]] = defaultdict(set)
    for name in (seat_frames(0), GLOBAL_FRAMES):
        for frame in islice((each for each in episode.frames(name) if each.sender == "game"), _FRAMES_READ):
            for path, value in leaves(parse(frame.data)):
                if path and isinstance(path[-1], str):
                    values[path[-1]].add(repr(value))
    return values
