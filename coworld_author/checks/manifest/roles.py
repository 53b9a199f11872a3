"""The bundled players, and their seats in the fixture."""

from collections.abc import Iterator
from typing import Any

from coworld_author.checks.manifest.common import content_check, matriculation_check, refused
from coworld_author.judge.declaration import Blocked, Outcome, warn
from coworld_author.manifest.base import JsonPath
from coworld_author.manifest.model import ROLE_SECTIONS, Manifest
from coworld_author.manifest.runnables import PlatformReporter
from coworld_author.manifest.source import ManifestSource
from coworld_author.manifest.spelling import closest, did_you_mean
from coworld_author.manifest.text import dotted, quoted, shortened


@matriculation_check(
    "manifest.ids",
    "Ids are distinct within their list",
    why="Fixtures and leagues choose players and variants by id, so a repeat there fails. One in another list warns.",
    fix="Give each its own id.",
)
def ids(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    for path, entries in _lists_with_ids(manifest):
        first: dict[str, int] = {}
        for index, entry in enumerate(entries):
            if not isinstance(entry, PlatformReporter) and first.setdefault(entry.id, index) != index:
                name, location = dotted(path), source.locate(*path, index, "id")
                message = f"`{name}[{index}]` has the id {quoted(entry.id)}, as `{name}[{first[entry.id]}]` does."
                yield refused(message, location) if name in ("player", "variants") else warn(message, location=location)


def _lists_with_ids(manifest: Manifest) -> Iterator[tuple[JsonPath, list[Any]]]:
    for section in ("variants", *ROLE_SECTIONS, "reporter"):
        yield (section,), getattr(manifest, section)
    yield ("game", "docs", "pages"), manifest.game.docs.pages


@matriculation_check(
    "manifest.fixture-players",
    "Every fixture seat names a bundled player",
    why="Certification starts the bundled player whose id each entry of certification.players gives.",
    fix="Write the id of an entry of `player`.",
    stops="play",
)
def fixture_players(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    known = [player.id for player in manifest.player]
    for player_id, slot in _unknown_seats(manifest).items():
        guess = did_you_mean(closest(player_id, known))
        yield refused(
            f"The fixture seats {quoted(player_id)}, which is not a bundled player.{guess}",
            source.locate("certification", "players", slot, "player_id"),
            f"Write one of: {shortened(', '.join(map(quoted, known)), 300)}.",
        )


@content_check(
    "manifest.players-seated",
    "Every bundled player has a seat in the fixture",
    why="Certification refuses a bundled player that never ran, and the official tool says so only after the episode.",
    fix="Seat it in certification.players, or remove it from `player`.",
    step="players-run",
)
def players_seated(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    seated = {seat.player_id for seat in manifest.certification.players}
    unseated = [(index, player) for index, player in enumerate(manifest.player) if player.id not in seated]
    if unseated and _unknown_seats(manifest):
        yield Blocked("manifest.fixture-players", source.name)  # One misspelt id would explain both.
        return
    for index, player in unseated:
        message = f"The bundled player {quoted(player.id)} has no seat in the fixture."
        yield refused(message, source.locate("player", index, "id"))


def _unknown_seats(manifest: Manifest) -> dict[str, int]:
    """Each id that the fixture seats and the manifest lacks, with its first slot."""
    known = {player.id for player in manifest.player}
    unknown: dict[str, int] = {}
    for slot, seat in enumerate(manifest.certification.players):
        if seat.player_id not in known:
            unknown.setdefault(seat.player_id, slot)
    return unknown
