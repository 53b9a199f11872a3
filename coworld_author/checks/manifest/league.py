"""Settings that pass certification and then spoil hosted play."""

import re
from collections.abc import Iterator

from coworld_author.checks.manifest import common
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Skip, warn
from coworld_author.manifest.base import JsonObject, JsonPath
from coworld_author.manifest.game_schemas import property_schema
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.seats import seat_bounds, seat_count, token_faults
from coworld_author.manifest.source import ManifestSource
from coworld_author.manifest.text import counted, quoted
from coworld_author.profile import HOSTED_JOIN_SECONDS, JOIN_WINDOW_KEY, resolve_profile

_SHORTEST_JOIN_SECONDS = 60
_COUNTS_SEATS = re.compile(r"(num|n)_?(agents|players|seats)|seats|(player|seat)_?count", re.IGNORECASE)


@common.content_check(
    "manifest.seat-counts",
    "Each config says how many seats it has, and says it once",
    why="The platform reads a variant's seats from `players`, then `num_agents`, then equal bounds on `tokens`. With "
    "none of these, the official `run-episode --variant` refuses it. A game that trusts another count waits for seats "
    "that never come.",
    fix="Give the config a `players` list with one entry for each seat, and make every other count agree with it.",
)
def seat_counts(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    if any(token_faults(manifest.game.config_schema)):
        yield Blocked("manifest.tokens", source.name)
        return
    fewest, most = seat_bounds(manifest)
    for label, path, config in common.variant_configs(manifest):
        seats = seat_count(manifest, config)
        if seats is None:
            yield warn(
                f"{label} does not say how many seats it has, and the game takes {fewest} to {most}.",
                "Give its game_config a `players` list with one entry for each seat, or `num_agents`.",
                location=source.locate(*path),
            )
        elif fewest <= seats <= most:
            yield from _other_counts(source, label, path, config, seats)
    config, seats = manifest.certification.game_config, len(manifest.certification.players)
    listed = config.get("players")
    if fewest <= seats <= most and (not isinstance(listed, list) or len(listed) == seats):  # Or manifest.fixture fails.
        yield from _other_counts(source, "The fixture", common.FIXTURE, config, seats)


def _other_counts(
    source: ManifestSource, label: str, path: JsonPath, config: JsonObject, seats: int
) -> Iterator[Outcome]:
    for key, value in config.items():
        if type(value) is int and value > 0 and value != seats and _COUNTS_SEATS.fullmatch(key):
            yield warn(
                f"{label} has {counted(seats, 'seat')}, but its `{key}` is {quoted(value)}.",
                "Make them agree. Better, have the game count its `tokens`: a league may seat any number in bounds.",
                location=source.locate(*path, key),
            )


@common.manifest_check(
    "manifest.join-window",
    "The join window suits hosted players",
    why=f"Hosted players start in cold pods, up to {HOSTED_JOIN_SECONDS:g} s late. A short window starts the game "
    "without them; one as long as the episode lets a single absent player run it into its timeout.",
    fix=f"Wait about {HOSTED_JOIN_SECONDS:g} s, and start as soon as every seat has connected.",
)
@common.with_the_manifest
def join_window(case: Case, manifest: Manifest) -> Iterator[Outcome]:
    if manifest.game_hosted:
        yield Skip("The game runs its players itself.")
        return
    # The case's own profile needs the whole manifest, and this one only the fields that it reads.
    profile = resolve_profile(manifest, case.settings.game)
    if (key := profile.join_window_key.value) is None:
        yield Skip("The config has no join window.")
        return
    sharing: dict[float, list[tuple[str, JsonPath]]] = {}
    for label, path, config in common.every_config(manifest):
        # Under any name but the platform's own, zero commonly means no limit.
        if (seconds := profile.join_seconds(config)) is not None and (seconds > 0 or key == JOIN_WINDOW_KEY):
            place = (*path, key) if key in config else (*common.CONFIG_SCHEMA, "properties", key, "default")
            sharing.setdefault(seconds, []).append((label, place))
    if not sharing:
        yield Skip(f"{quoted(key)} gives no time in seconds.")
    limit = manifest.episode_timeout_seconds
    for seconds, users in sharing.items():
        label, place = users[0]
        others = f" (as in {counted(len(users) - 1, 'other config')})" if users[1:] else ""
        waits = f"{label} waits {seconds:g} s for its players, by {quoted(key)}{others}"
        location = case.source.locate(*place)
        if seconds < _SHORTEST_JOIN_SECONDS:
            yield warn(f"{waits}; hosted ones can take {HOSTED_JOIN_SECONDS:g} s to start.", location=location)
        elif seconds >= limit:
            remedy = "Shorten the window, or raise episode_timeout_minutes."
            yield warn(f"{waits}, but a hosted episode is killed after {limit} s.", remedy, location=location)


@common.manifest_check(
    "manifest.league-seed",
    "The league variant does not pin its seed",
    why="With a fixed seed in the first variant, every episode that is not given another has the same board, and "
    "policies can learn it by heart. Absent, 0, a negative number, the schema's default and a number that the schema's "
    "description names are taken to mean random. A full `certify` plays the seed instead of guessing.",
    fix="Remove the seed, or write the value that your game takes to mean random. Keep fixed seeds for the fixture.",
    commands=("validate", "quick"),
)
@common.with_the_manifest
def league_seed(case: Case, manifest: Manifest) -> Iterator[Outcome]:
    key = case.settings.game.seed_key
    label, path, config = next(common.variant_configs(manifest))
    seed, schema = config.get(key), property_schema(manifest.game.config_schema, key)
    if schema is None and key not in config:
        yield Skip(f"The config has no {quoted(key)}.")
    elif not _is_a_number_above_zero(seed):
        yield Seen()
    elif schema and (seed == schema.get("default") or str(seed) in re.findall(r"\d+", str(schema.get("description")))):
        yield Skip(f"The seed {quoted(seed)} may be this game's word for random; `certify` plays it to find out.")
    else:
        yield warn(f"{label} pins {quoted(key)} to {quoted(seed)}.", location=case.source.locate(*path, key))


def _is_a_number_above_zero(seed: object) -> bool:
    return bool(re.fullmatch(r"0*[1-9][0-9]*", seed)) if isinstance(seed, str) else type(seed) is int and seed > 0


@common.content_check(
    "manifest.commissioner",
    "The game ships no commissioner",
    why="Commissioner containers are deprecated. Leagues run on the platform's ladder, which never starts one.",
    fix="Remove `commissioner` and its Compose service, unless an older league still runs on it.",
)
def commissioner(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    if manifest.commissioner:
        message = "The manifest declares a commissioner, which a new league will not use."
        yield warn(message, location=source.locate("commissioner", key=True))
