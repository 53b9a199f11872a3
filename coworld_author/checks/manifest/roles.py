"""The bundled players, their seats in the fixture, and what the containers ask for."""

from collections.abc import Iterator
from difflib import get_close_matches

from coworld_author.checks.declaration import EVERY_LOCAL_COMMAND, Outcome, Skip, check, fail
from coworld_author.checks.manifest.common import on_the_model, refused, waiting_for
from coworld_author.manifest.model import Manifest, Player, Resources
from coworld_author.manifest.quantities import cpu_cores, memory_bytes
from coworld_author.manifest.source import ManifestSource
from coworld_author.manifest.text import dotted, quoted, shortened


@check(
    "manifest.ids",
    "Players and variants have distinct ids",
    why="Fixtures and leagues choose players and variants by id.",
    fix="Give each its own id.",
    commands=EVERY_LOCAL_COMMAND,
    step="matriculate",
)
@on_the_model
def ids(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    for section in ("player", "variants"):
        first: dict[str, int] = {}
        for index, entry in enumerate(getattr(manifest, section)):
            if first.setdefault(entry.id, index) != index:
                message = f"`{section}[{index}]` has the id {quoted(entry.id)}, as `{section}[{first[entry.id]}]` does."
                yield refused(message, source.locate(section, index, "id"))


@check(
    "manifest.fixture-players",
    "Every fixture seat names a bundled player",
    why="Certification starts the bundled player whose id each entry of certification.players gives.",
    fix="Write the id of an entry of `player`.",
    commands=EVERY_LOCAL_COMMAND,
    step="matriculate",
)
@on_the_model
def fixture_players(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    known = [player.id for player in manifest.player]
    for player_id, slot in _unknown_seats(manifest).items():
        guess = "".join(f" Did you mean {quoted(close)}?" for close in get_close_matches(player_id, known, n=1))
        yield refused(
            f"The fixture seats {quoted(player_id)}, which is not a bundled player.{guess}",
            source.locate("certification", "players", slot, "player_id"),
            f"Write one of: {shortened(', '.join(map(quoted, known)), 300)}.",
        )


@check(
    "manifest.players-seated",
    "Every bundled player has a seat in the fixture",
    why="Certification refuses a bundled player that never ran, and the official tool says so only after the episode.",
    fix="Seat it in certification.players, or remove it from `player`.",
    commands=EVERY_LOCAL_COMMAND,
    step="players-run",
)
@on_the_model
def players_seated(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    seated = {seat.player_id for seat in manifest.certification.players}
    unseated = [(index, player) for index, player in enumerate(manifest.player) if player.id not in seated]
    if unseated and _unknown_seats(manifest):
        yield waiting_for(source, "manifest.fixture-players")  # One misspelt id would explain both.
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


@check(
    "manifest.resources",
    "Resource quantities can be read",
    why="The format takes any string for a quantity, but no container can be started with one that does not parse.",
    fix='Write a Kubernetes quantity: "2" or "500m" for CPU; "512Mi" or "2Gi" for memory and disk.',
    commands=EVERY_LOCAL_COMMAND,
    step="smoke-episode",
)
@on_the_model
def resources(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    declared = [(path, role, role.resources) for path, role in manifest.roles() if role.resources]
    if not declared:
        yield Skip("No resources are declared.")
    for role_path, role, wanted in declared:
        in_episode = role is manifest.game.runnable or (isinstance(role, Player) and role.image is not None)
        for group, key, text, sets_local_limit in _quantities(wanted):
            try:
                cpu_cores(text) if key == "cpu" else memory_bytes(text)
            except ValueError as error:
                path = (*role_path, "resources", group, key)
                yield fail(
                    f"`{dotted(path)}`: {error}.",
                    location=source.locate(*path),
                    official_refuses=in_episode and sets_local_limit,
                )


def _quantities(wanted: Resources) -> Iterator[tuple[str, str, str, bool]]:
    """Each quantity's group, key and text, and whether the official local runner would use it."""
    limits = wanted.limits.model_dump(exclude_none=True) if wanted.limits else {}
    requests = wanted.requests.model_dump(include={"cpu", "memory", "ephemeral_storage"}, exclude_none=True)
    for key, text in limits.items():
        if text:
            yield "limits", key, text, True
    for key, text in requests.items():
        if text:
            yield "requests", key, text, key in ("cpu", "memory") and not limits.get(key)
