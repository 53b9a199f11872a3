"""The episodes of a game's variants and rosters, and the seeds of those that are compared with no other."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, islice

from coworld_author.analysis.lengths import longest_variant, times_as_long
from coworld_author.analysis.pace import explained_growth, frame_count
from coworld_author.evidence.folder import Unplayed
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.harness.experiment import SoFar
from coworld_author.harness.scenario import Behaviour, Scenario, Seat
from coworld_author.manifest.model import Variant
from coworld_author.manifest.seats import seat_bounds
from coworld_author.manifest.text import counted
from coworld_author.scenarios.configs import Config
from coworld_author.scenarios.maker import SEEDS, Planned, ScenarioMaker, fixture_seats
from coworld_author.scenarios.stopping import Measured, UntilAllHaveActed

LARGEST_ROSTER = 32
OWN_SEED_KINDS = (Kind.VARIANT, Kind.ROSTER, Kind.SLOW, Kind.MALFORMED, Kind.DROPPED, Kind.EARLY)
"""Late, silent and absent seats, and unusable files, keep the ordinary episode's seed: it is their control."""
WHOLE = "whole"

_FAR_PAST = 2


def variant_scenarios(maker: ScenarioMaker) -> list[Planned]:
    """The league's variant comes first."""
    league, *others = (entry for variant in maker.manifest.variants for entry in _episodes_of(maker, variant))
    league, rosters = _sharing_the_fixture(maker, league, list(_rosters(maker)))
    return [league, *others, *rosters]


def with_own_seeds(maker: ScenarioMaker, planned: list[Planned]) -> list[Planned]:
    """Each seed follows from the episode's name, so `--scenario` plays the same one."""
    league = next(entry.name for entry in planned if Kind.LEAGUE in entry.kinds)

    def reseeded(scenario: Scenario) -> Scenario:
        # The slow seat's episode is set beside the league's.
        label, size = league if Kind.SLOW in scenario.kinds else scenario.name, len(scenario.seats)
        config = maker.editor.with_own_seed(dict(scenario.config), size, label)
        whole = scenario.unshortened and maker.editor.with_own_seed(dict(scenario.unshortened), size, label)
        return replace(scenario, config=config, unshortened=whole)

    def may_differ(scenario: Scenario) -> bool:
        return maker.profile.seed_of(scenario.config) in SEEDS and not set(OWN_SEED_KINDS).isdisjoint(scenario.kinds)

    return [reseeded(entry) if isinstance(entry, Scenario) and may_differ(entry) else entry for entry in planned]


def unexplained_variant(maker: ScenarioMaker, so_far: SoFar) -> Iterator[Scenario]:
    """The longest variant may be long for a reason that is no number, such as a mode with no ending."""
    fixture = next(iter(so_far.finished(Kind.ORDINARY)), None)
    if fixture is None or any(name.startswith(f"{WHOLE}-") for name in so_far.scenarios):
        return
    for episode in so_far.ended(Kind.VARIANT):
        scenario = so_far.scenarios[episode.name]
        if episode.record.ending == Ending.OPENED and UntilAllHaveActed() in scenario.behaviours:
            growth = explained_growth(maker.manifest, maker.profile, fixture, episode)
            if growth and frame_count(episode) > _FAR_PAST * growth * frame_count(fixture):
                yield _whole(scenario)
                return


def _whole(scenario: Scenario) -> Scenario:
    behaviours = (*(each for each in scenario.behaviours if each != UntilAllHaveActed()), Measured())
    purpose = f"Variant {scenario.variant}, which is longer than its numbers explain, played through"
    return replace(scenario, name=f"{WHOLE}-{scenario.name}", purpose=purpose, behaviours=behaviours)


def _sharing_the_fixture(
    maker: ScenarioMaker, league: Planned, rosters: list[Planned]
) -> tuple[Planned, list[Planned]]:
    """A first variant that is the fixture over again is played once, under hosted names."""
    twin = next((roster for roster in rosters if roster.name == f"roster-{maker.size}"), None)
    if not (isinstance(league, Scenario) and isinstance(twin, Scenario)):
        return league, rosters
    if league.config != maker.fixture or len(league.seats) != maker.size:
        return league, rosters
    shared = replace(twin, kinds=(*twin.kinds, *league.kinds), variant=league.variant, behaviours=league.behaviours)
    return shared, [roster for roster in rosters if roster is not twin]


def _episodes_of(maker: ScenarioMaker, variant: Variant) -> Iterator[Planned]:
    manifest, index, size = maker.manifest, maker.manifest.variants.index(variant), maker.size_of(variant)
    stem = re.sub(r"[^a-z0-9]+", "-", variant.id.lower()).strip("-")[:40]
    name = f"variant-{stem}" if stem == variant.id else f"variant.{index}-{stem}".rstrip("-")
    kinds = [Kind.VARIANT] if index else [Kind.VARIANT, Kind.LEAGUE]
    if not maker.editor.fits(variant.game_config, size):
        reason = f"The config of variant {variant.id!r} does not fit its schema for {size} seats."
        yield Unplayed(name=name, kinds=kinds, reason=reason)
        return
    config = maker.prepared(variant.game_config, size)

    def episode(name: str, kinds: list[Kind], purpose: str, behaviour: Behaviour, seats: tuple[Seat, ...]) -> Scenario:
        return replace(maker.scenario(name, kinds, purpose, behaviour, config=config, variant=variant.id), seats=seats)

    briefly = f"Variant {variant.id}, until every baseline has acted"
    first, *lineups = _lineups(maker, size)
    if not index:
        yield episode(name, kinds, f"The first variant, {variant.id}, played through", Measured(), first)
    elif variant is longest_variant(manifest, maker.profile):
        measured = Measured(times_as_long(manifest, config, maker.fixture))
        yield episode(name, kinds, f"The longest variant, {variant.id}, played through", measured, first)
    else:
        yield episode(name, kinds, briefly, UntilAllHaveActed(), first)
    for number, seats in enumerate(lineups, 2):
        yield episode(f"{name}.{number}", [Kind.VARIANT], briefly, UntilAllHaveActed(), seats)


def _lineups(maker: ScenarioMaker, size: int) -> list[tuple[Seat, ...]]:
    """The fixture's seats; and for a smaller variant, further lineups until each of its players has been seated."""
    first = fixture_seats(maker.manifest, maker.package, size)
    everyone = {seat.player.id: seat for seat in fixture_seats(maker.manifest, maker.package)}
    left_out = [seat for name, seat in everyone.items() if all(name != other.player.id for other in first)]
    groups = (left_out[start : start + size] for start in range(0, len(left_out), size))
    return [first, *(tuple(islice(cycle(group), size)) for group in groups)]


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
