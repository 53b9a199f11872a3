"""Whether the file can be read as a manifest at all."""

from collections.abc import Iterator

from coworld_author.checks.manifest.common import capped, failing, manifest_check, matriculation_check, refused
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, fail, warn
from coworld_author.manifest.game_schemas import schema_faults
from coworld_author.manifest.json_document import JsonDocument
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.seats import declared
from coworld_author.manifest.source import ManifestSource
from coworld_author.manifest.template import is_placeholder
from coworld_author.manifest.text import dotted, pointer, quoted


@manifest_check(
    "manifest.syntax",
    "The manifest is valid JSON",
    why="The platform reads strict JSON: no comments, trailing commas or single quotes.",
    fix="Correct the text at the place shown.",
    stops="play",
    step="matriculate",
)
def syntax(case: Case) -> Iterator[Outcome]:
    problem = case.source.syntax_problem
    yield failing(problem, official_refuses=True) if problem else Seen()


@manifest_check(
    "manifest.encoding",
    "The manifest is saved as plain UTF-8",
    why="Some editors and Windows shells save a byte order mark or UTF-16, and the official tool can read neither.",
    fix="Save the file as UTF-8 with no byte order mark.",
    step="matriculate",
)
def encoding(case: Case) -> Iterator[Outcome]:
    source = case.source
    if source.parsed is None:
        yield Blocked("manifest.syntax", source.name)
    elif source.parsed.source.encoding == "UTF-8":
        yield Seen()
    else:
        yield warn(
            f"The file is saved as {source.parsed.source.encoding}, which the official tool cannot read.",
            location=source.parsed.source.location(0),
            official_refuses=not source.is_template,  # What we build from a template is plain UTF-8.
        )


@manifest_check(
    "manifest.duplicate-keys",
    "No object has the same key twice",
    why="JSON parsers keep the last of a repeated key and say nothing, so an edit to the first has no effect.",
    fix="Delete one of them.",
)
def duplicate_keys(case: Case) -> Iterator[Outcome]:
    source = case.source
    if source.parsed is None:
        yield Blocked("manifest.syntax", source.name)
        return
    repeats = (
        warn(
            f"{quoted(path[-1])} is written again, so its value at line {earlier.line} is ignored.",
            location=source.locate(*path, key=True),
        )
        for path, earlier in source.parsed.repeated_keys()
    )
    yield from capped(repeats, source)


@manifest_check(
    "manifest.numbers",
    "Every number is finite",
    why="NaN and Infinity are not JSON. Python reads them, so the official certification passes, and then upload "
    "cannot send the manifest.",
    fix="Write a finite number, or leave the key out.",
)
def numbers(case: Case) -> Iterator[Outcome]:
    source = case.source
    if source.parsed is None:
        yield Blocked("manifest.syntax", source.name)
        return
    yield from capped(_non_finite(source, source.parsed), source)


def _non_finite(source: ManifestSource, parsed: JsonDocument) -> Iterator[Outcome]:
    told: dict[str | None, str] | None = None
    for path in parsed.non_finite_numbers():
        told = _told_elsewhere(source) if told is None else told
        if check_id := told.get(pointer(path)):
            yield Blocked(check_id, source.name)
        else:
            yield fail(f"`{dotted(path)}` is not a finite number.", location=source.locate(*path))


def _told_elsewhere(source: ManifestSource) -> dict[str | None, str]:
    """The check that already refuses a value, by the value's pointer."""
    told = {problem.location.pointer: "manifest.shape" for problem in source.shape_problems}
    for name, check_id in (("config_schema", "manifest.config-schema"), ("results_schema", "manifest.results-schema")):
        if isinstance(schema := declared(source.document, "game", name), dict):
            told |= {pointer(("game", name, *fault.path)): check_id for fault in schema_faults(schema)}
    return told


@manifest_check(
    "manifest.shape",
    "The manifest has the keys and types that the platform expects",
    why="Upload refuses a missing key, an unknown key or a value of the wrong type.",
    fix="Correct the value at the place shown.",
    stops="play",
    step="matriculate",
)
def shape(case: Case) -> Iterator[Outcome]:
    if case.source.syntax_problem:
        yield Blocked("manifest.syntax", case.source.name)
    elif case.source.shape_problems:
        yield from (failing(problem, official_refuses=True) for problem in case.source.shape_problems)
    else:
        yield Seen()


@matriculation_check(
    "manifest.tags",
    "The manifest has tags",
    why="The format makes `tags` optional, but certification refuses a manifest without them.",
    fix='Add three or more at the top level, such as "tags": ["strategy", "turn-based", "hidden-information"].',
)
def tags(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    if manifest.tags is None:
        yield refused("The manifest has no `tags`.", source.locate("tags"))


@matriculation_check(
    "manifest.version",
    "A built manifest has a version, and a template has none",
    why="Upload needs game.version. The official `coworld build` writes it, and refuses a template that has one.",
    fix="Leave game.version out of the template, and give it to `build --version`.",
    stops="play",
)
def version(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    has_placeholders = any(is_placeholder(image) for _, image in manifest.images())
    location = source.locate("game", "version")
    if has_placeholders and manifest.game.version is not None:
        yield fail(
            "The manifest has both a game.version and image placeholders: it is neither a template nor built.",
            "If it is the template, remove game.version. Otherwise build it again from the template.",
            location=location,
        )
    elif not has_placeholders and manifest.game.version is None and not (source.files and source.files.compose):
        yield refused(
            "The manifest has no game.version, and no image placeholders or compose.yaml to make it a template.",
            location,
            'Add a version such as "1.0.0"; or name its images as {{SERVICE_IMAGE}} and build it.',
        )
