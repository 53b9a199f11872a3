"""What the manifest checks share."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from coworld_author.judge.declaration import Blocked, Case, Check, Command, Judge, Outcome, Seen, Unchecked, fail, warn
from coworld_author.manifest.base import BrokenFieldError, JsonObject, JsonPath
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.source import ManifestSource
from coworld_author.manifest.text import MAX_PROBLEMS, Problem, quoted
from coworld_author.report.record import Finding, Location

CONFIG_SCHEMA: JsonPath = ("game", "config_schema")
FIXTURE: JsonPath = ("certification", "game_config")

_COMMANDS: tuple[Command, ...] = ("validate", "quick", "certify", "run")


def with_the_manifest(judge: Callable[[Case, Manifest], Iterable[Outcome]]) -> Judge:
    """Make a check that waits for the fields that it reads, and that passes when it has nothing to say about them."""

    def judged(case: Case) -> Iterator[Outcome]:
        source = case.source
        if source.readable is None:
            yield Blocked("manifest.syntax" if source.syntax_problem else "manifest.shape", source.name)
            return
        try:
            yield from capped(judge(case, source.readable), source)
        except BrokenFieldError:
            yield Blocked("manifest.shape", source.name)

    return judged


class _ContentCheck(Check):
    """Like `with_the_manifest`, for a function that needs no settings: it gets the source and the manifest."""

    def __call__(self, judge: Callable[[ManifestSource, Manifest], Iterable[Outcome]]) -> Judge:
        return super().__call__(with_the_manifest(lambda case, manifest: judge(case.source, manifest)))


manifest_check = partial(Check, commands=_COMMANDS)
content_check = partial(_ContentCheck, commands=_COMMANDS)
matriculation_check = partial(content_check, step="matriculate")


def capped(outcomes: Iterable[Outcome], source: ManifestSource) -> Iterator[Outcome]:
    """As many as anyone would read; `Seen` if there are none."""
    count = 0
    for count, outcome in enumerate(outcomes, 1):
        if count > MAX_PROBLEMS:
            yield Unchecked(f"Stopped after {MAX_PROBLEMS} findings in {source.name}; mend these to see the rest.")
            return
        yield outcome
    if not count:
        yield Seen()


def variant_configs(manifest: Manifest) -> Iterator[tuple[str, JsonPath, JsonObject]]:
    """Each variant's config, after the words that name it and its path."""
    for index, variant in enumerate(manifest.variants):
        yield f"Variant {quoted(variant.id)}", ("variants", index, "game_config"), variant.game_config


def every_config(manifest: Manifest) -> Iterator[tuple[str, JsonPath, JsonObject]]:
    yield from variant_configs(manifest)
    yield "The fixture", FIXTURE, manifest.certification.game_config


def refused(message: str, location: Location, remedy: str = "") -> Finding:
    """A failure at which the official `coworld certify` would stop too."""
    return fail(message, remedy, location=location, official_refuses=True)


def failing(problem: Problem, *, official_refuses: bool = False) -> Finding:
    return fail(problem.message, problem.remedy, location=problem.location, official_refuses=official_refuses)


def warning(problem: Problem) -> Finding:
    return warn(problem.message, problem.remedy, location=problem.location)
