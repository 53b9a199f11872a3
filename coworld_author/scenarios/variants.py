"""The episodes of a game's variants and rosters."""

import re
from collections.abc import Iterator
from dataclasses import replace

from coworld_author.evidence.folder import Unplayed
from coworld_author.evidence.terms import Kind
from coworld_author.harness.scenario import Behaviour, Scenario
from coworld_author.manifest.model import Variant
from coworld_author.manifest.seats import seat_bounds
from coworld_author.manifest.text import counted
from coworld_author.scenarios import behaviours as do
from coworld_author.scenarios.configs import Config
from coworld_author.scenarios.maker import Planned, ScenarioMaker

LARGEST_ROSTER = 32


def variant_scenarios(maker: ScenarioMaker) -> list[Planned]:
    """The league's variant comes first."""
    league, rosters = _sharing_the_fixture(maker, _league(maker), list(_rosters(maker)))
    return [league, *rosters, *_other_variants(maker)]


def with_own_seeds(maker: ScenarioMaker, planned: list[Planned]) -> list[Planned]:
    return planned


def _sharing_the_fixture(
    maker: ScenarioMaker, league: Planned, rosters: list[Planned]
) -> tuple[Planned, list[Planned]]:
    """A first variant that is the fixture over again is played once, under hosted names."""
    twin = next((roster for roster in rosters if roster.name == f"roster-{maker.size}"), None)
    if not (isinstance(league, Scenario) and isinstance(twin, Scenario)):
        return league, rosters
    if league.config != maker.fixture or len(league.seats) != maker.size:
        return league, rosters
    shared = replace(twin, kinds=(*twin.kinds, *league.kinds), variant=league.variant)
    return shared, [roster for roster in rosters if roster is not twin]


def _variant(
    maker: ScenarioMaker, variant: Variant, kinds: list[Kind], purpose: str, *behaviours: Behaviour
) -> Planned:
    index = maker.manifest.variants.index(variant)
    stem = re.sub(r"[^a-z0-9]+", "-", variant.id.lower()).strip("-")[:40]
    name = f"variant-{stem}" if stem == variant.id else f"variant.{index}-{stem}".rstrip("-")
    size = maker.size_of(variant)
    if not maker.editor.fits(variant.game_config, size):
        reason = f"The config of variant {variant.id!r} does not fit its schema for {size} seats."
        return Unplayed(name=name, kinds=kinds, reason=reason)
    config = maker.prepared(variant.game_config, size)
    return maker.scenario(name, kinds, purpose, *behaviours, config=config, size=size, variant=variant.id)


def _league(maker: ScenarioMaker) -> Planned:
    variant = maker.manifest.variants[0]
    return _variant(maker, variant, [Kind.VARIANT, Kind.LEAGUE], f"The first variant, {variant.id}, played through")


def _other_variants(maker: ScenarioMaker) -> Iterator[Planned]:
    for variant in maker.manifest.variants[1:]:
        purpose = f"Variant {variant.id}, to its first frame"
        yield _variant(maker, variant, [Kind.VARIANT], purpose, do.FirstFrameOnly())


def _rosters(maker: ScenarioMaker) -> Iterator[Planned]:
    fewest, most = seat_bounds(maker.manifest)
    sizes = {*map(maker.size_of, maker.manifest.variants), maker.size}
    for size in sorted({max(1, fewest), most if most in sizes else max(fewest, min(most, LARGEST_ROSTER))}):
        name = f"roster-{size}"
        variant = next((variant for variant in maker.manifest.variants if maker.size_of(variant) == size), None)
        config: Config | None
        if size == maker.size:
            config, variant = maker.fixture, None
        elif variant and maker.editor.fits(variant.game_config, size):
            config = maker.prepared(variant.game_config, size)
        else:
            config, variant = maker.editor.resized(maker.fixture, maker.size, size), None
        if config is None:
            reason = f"No config for {size} seats could be made from the fixture; add a variant of that size."
            yield Unplayed(name=name, kinds=[Kind.ROSTER], reason=reason)
            continue
        named = maker.editor.with_hosted_names(config, size)
        yield maker.scenario(
            name,
            [Kind.ROSTER],
            counted(size, "seat") + (", with names as hosted writes them" if named else ""),
            config=named or config,
            size=size,
            variant=variant.id if variant else None,
            made_up_roster=variant is None and size != maker.size,
            hosted_names=named is not None,
        )
