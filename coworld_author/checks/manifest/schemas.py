"""The two JSON Schemas that a game declares."""

from collections.abc import Iterator

from coworld_author.checks.manifest.common import CONFIG_SCHEMA, content_check, matriculation_check, refused
from coworld_author.judge.declaration import Blocked, Outcome, Unchecked, fail, warn
from coworld_author.manifest.base import JsonObject, JsonPath
from coworld_author.manifest.game_schemas import dangling_references, property_schema, resolved, schema_faults
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.schema_faults import misspelt_keywords, subschemas
from coworld_author.manifest.seats import TOKENS, declared, seat_bounds, token_faults
from coworld_author.manifest.source import ManifestSource
from coworld_author.manifest.spelling import did_you_mean, near_miss
from coworld_author.manifest.text import counted, dotted, quoted

_RESULTS_SCHEMA: JsonPath = ("game", "results_schema")
_AS_DRAFT_2020 = "Correct the keyword as draft 2020-12 defines it."


def _invalid_parts(source: ManifestSource, at: JsonPath, schema: JsonObject) -> Iterator[Outcome]:
    # jsonschema finds them in an order that changes from run to run.
    places = ((source.locate(*at, *fault.path), fault) for fault in schema_faults(schema))
    for location, fault in sorted(places, key=lambda found: (found[0].line, found[0].column)):
        path = (*at, *fault.path)
        if fault.kind == "undecided":
            yield Unchecked(f"In {source.name}, {fault.message}.")
        else:
            message = f"`{dotted(path)}` is not valid JSON Schema: {fault.message}.{did_you_mean(fault.meant)}"
            yield refused(message, location, _AS_DRAFT_2020)


@matriculation_check(
    "manifest.config-schema",
    "The config schema is a valid JSON Schema",
    why="The platform validates every episode's config against game.config_schema, by JSON Schema draft 2020-12.",
    fix=_AS_DRAFT_2020,
    stops="play",
)
def config_schema(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    return _invalid_parts(source, CONFIG_SCHEMA, manifest.game.config_schema)


@matriculation_check(
    "manifest.tokens",
    "The config schema declares the seats' tokens",
    why="The runner adds one secret token per seat to each config, and takes the bounds of that array as the fewest "
    "and most seats.",
    fix='List "tokens" under `required`, and describe it under `properties` with your own bounds: '
    '{"type": "array", "items": {"type": "string"}, "minItems": 2, "maxItems": 4}.',
    stops="play",
)
def tokens(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    schema = manifest.game.config_schema
    invalid = {fault.path for fault in schema_faults(schema)}
    for path, message in token_faults(schema):
        if any(path[:length] in invalid for length in range(1, len(path) + 1)):
            yield Blocked("manifest.config-schema", source.name)
        elif slip := _slip_behind(schema, path):
            written, meant = slip
            location = source.locate(*CONFIG_SCHEMA, *written, key=True)
            yield refused(message + did_you_mean(meant), location, f"Rename it to {quoted(meant)}.")
        else:
            yield refused(message, source.locate(*CONFIG_SCHEMA, *path))


def _slip_behind(schema: JsonObject, wanted: JsonPath) -> tuple[JsonPath, str] | None:
    """The misspelt keyword that keeps the schema from having anything at `wanted`."""
    slips = misspelt_keywords(schema)
    return next(((path, meant) for path, meant in slips if (*path[:-1], meant) == wanted[: len(path)]), None)


@matriculation_check(
    "manifest.player-names",
    "Names are asked for only as players[].name",
    why="The platform writes each seat's name to players[].name, and refuses `player_names` and `slots[].name`.",
    fix="Remove it, and declare `players` as an array of objects that have a string `name`.",
)
def player_names(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    for shown, parent, key in (
        ("player_names", ("properties",), "player_names"),
        ("slots[].name", ("properties", "slots", "items", "properties"), "name"),
    ):
        properties = declared(manifest.game.config_schema, *parent)
        if isinstance(properties, dict) and key in properties:
            location = source.locate(*CONFIG_SCHEMA, *parent, key, key=True)
            yield refused(f"The config schema declares `{shown}`, which is no longer supported.", location)


@content_check(
    "manifest.results-schema",
    "The results schema is valid, and requires one score per seat",
    why="The official tool first reads game.results_schema after an episode has been played. Leagues rate players from "
    "`scores`, and a schema that does not require it lets an episode without scores count as completed.",
    fix='List "scores" under `required`, and describe it as {"type": "array", "items": {"type": "number"}}.',
    step="results-conform",
)
def results_schema(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    schema = manifest.game.results_schema
    if schema_faults(schema):
        yield from _invalid_parts(source, _RESULTS_SCHEMA, schema)
        return
    for path, reference in dangling_references(schema):
        location = source.locate(*_RESULTS_SCHEMA, *path)
        message = f"The results schema has a `$ref` that leads nowhere ({quoted(reference)})."
        yield warn(message, "Point it at a definition: results that reach it will be refused.", location=location)
    top, scores = resolved(schema, schema), property_schema(schema, "scores")
    kinds = (scores or {}).get("type", "array")
    at_scores = source.locate(*_RESULTS_SCHEMA, "properties", "scores")
    names = top.get("properties") if isinstance(top.get("properties"), dict) else {}
    if "scores" not in (names or {}) and top.get("additionalProperties") is False and "patternProperties" not in top:
        if not _slip_behind(schema, ("properties",)):
            slip = near_miss("scores", names or {})
            message = "The results schema allows no `scores`" + (f", only {quoted(slip)}." if slip else ".")
            yield fail(message, location=source.locate(*_RESULTS_SCHEMA, "properties", slip or "scores"))
    elif "array" not in (kinds if isinstance(kinds, list) else [kinds]):
        yield fail(f"The results schema makes `scores` {quoted(kinds)}, not an array.", location=at_scores)
    elif not _requires_scores(schema) and not _slip_behind(schema, ("required",)):
        location = source.locate(*_RESULTS_SCHEMA, "required")
        yield warn("The results schema does not require `scores`.", 'List it under "required".', location=location)
    elif scores and not any(token_faults(manifest.game.config_schema)):
        yield from _score_bounds(source, manifest, scores)


def _requires_scores(schema: JsonObject) -> bool:
    """Whether the results themselves, or any branch of them, must have it."""
    applied = (resolved(schema, part) for path, part in subschemas(schema) if "properties" not in path)
    return any(isinstance(part.get("required"), list) and "scores" in part["required"] for part in applied)


def _score_bounds(source: ManifestSource, manifest: Manifest, scores: JsonObject) -> Iterator[Outcome]:
    fewest, most = seat_bounds(manifest)
    for keyword, seats, word, beyond in (("minItems", fewest, "least", 1), ("maxItems", most, "most", -1)):
        bound = scores.get(keyword)
        if isinstance(bound, int) and (bound - seats) * beyond > 0 and seats > 0:
            yield warn(
                f"The game can have {counted(seats, 'seat')}, but results take at {word} {counted(bound, 'score')}.",
                f"Give `scores` the bounds of `{dotted(TOKENS)}`, or the results of such a roster will be refused.",
                location=source.locate(*_RESULTS_SCHEMA, "properties", "scores", keyword),
            )


@content_check(
    "manifest.schema-keywords",
    "The game's schemas have no misspelt keyword",
    why="A validator ignores a keyword that it does not know, so `minimun` enforces nothing and nothing says so.",
    fix="Rename it. Start a key of your own with `x-`.",
)
def schema_keywords(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    config = manifest.game.config_schema
    told_by_tokens = [_slip_behind(config, path) for path, _ in token_faults(config)]
    for name in ("config_schema", "results_schema"):
        for path, meant in misspelt_keywords(getattr(manifest.game, name)):
            if name == "results_schema" or (path, meant) not in told_by_tokens:
                yield warn(
                    f"{quoted(path[-1])} is not a JSON Schema keyword, so it is ignored.{did_you_mean(meant)}",
                    f"Rename it to {quoted(meant)}; or, if it is a key of your own, start it with `x-`.",
                    location=source.locate("game", name, *path, key=True),
                )
