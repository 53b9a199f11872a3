"""The episodes that show what a seed does, and when to add more."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice

from coworld_author.analysis.seeding import (
    SEEDED_PAIR,
    TRIAL_SEEDED,
    TRIAL_UNSEEDED,
    finished_named,
    gets_a_seed_hosted,
    pair_of,
)
from coworld_author.analysis.topics import is_small_talk
from coworld_author.evidence.episode import Sender
from coworld_author.evidence.folder import Unplayed
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.harness.experiment import Retry, SoFar
from coworld_author.harness.live import LiveEpisode
from coworld_author.harness.scenario import Behaviour, Scenario
from coworld_author.harness.wire import Message
from coworld_author.manifest.seats import seat_count
from coworld_author.scenarios.configs import Config, ConfigEditor
from coworld_author.scenarios.maker import OTHER_SEEDS, SEEDS, Planned, ScenarioMaker
from coworld_author.scenarios.model import OfferModel

_UNSEEDED = ("unseeded-1", "unseeded-2")
_MORE_UNSEEDED = ("unseeded-3", "unseeded-4", "unseeded-5", "unseeded-6")
_THIRD_SEEDS = (952_617_384, 952_617, 9_526, 95, 3, 2)

_HELD_ACTIONS = (1, 3, 5)
# A game may tell a waiting seat that the others have moved.
_ECHO_SECONDS = 0.2


def seed_scenarios(maker: ScenarioMaker) -> Iterator[Planned]:
    editor, fixture, key = maker.editor, maker.fixture, maker.profile.seed_key.value
    other = editor.with_seed(fixture, maker.size, OTHER_SEEDS)
    offered = "Every player may call the model"
    if not maker.can_seed:
        yield maker.scenario("model-offered", [Kind.MODEL_OFFERED, Kind.ORDINARY], offered, OfferModel())
        reason = _why_no_seed(maker)
        yield Unplayed(name="seeds", kinds=[Kind.SEEDED, Kind.RESEEDED, Kind.UNSEEDED], reason=reason, applies=False)
        return
    yield maker.scenario("seeded-1", [Kind.SEEDED, Kind.ORDINARY], "A fixed seed")
    # With real baselines, to show how much of what differs under another seed is their own doing.
    yield maker.scenario("seeded-2", [Kind.SEEDED], "The same seed again")
    yield maker.scenario("other-seed", [Kind.RESEEDED], "Another seed", HoldActions(), config=other)
    unseeded = {name: value for name, value in fixture.items() if name != key}
    may_omit = editor.fits(unseeded, maker.size)
    if may_omit:
        for number in (1, 2):
            yield maker.scenario(f"unseeded-{number}", [Kind.UNSEEDED], "No seed", config=unseeded)
        kinds = [Kind.MODEL_OFFERED, Kind.UNSEEDED]
        yield maker.scenario("model-offered", kinds, f"{offered}; no seed", OfferModel(), config=unseeded)
    else:
        yield maker.scenario("model-offered", [Kind.MODEL_OFFERED], offered, OfferModel())
    # Games spell "random" as 0, -1 or a magic number, and the league's variant shows this game's spelling.
    league = maker.manifest.variants[0].game_config
    spelled = {**fixture, key: league.get(key)}
    if key in league and editor.fits(spelled, maker.size):
        purpose = "The league variant's seed"
        for number in (1, 2):
            yield maker.scenario(f"league-seed-{number}", [Kind.UNSEEDED], purpose, config=spelled)
    elif not may_omit:
        yield Unplayed(name="unseeded", kinds=[Kind.UNSEEDED], reason="The schema requires a seed.", applies=False)


def _why_no_seed(maker: ScenarioMaker) -> str:
    key = maker.profile.seed_key.value
    if maker.profile.has_seed.value:
        return f"The config schema takes no number as `{key}`."
    keys = [*maker.manifest.game.config_schema.get("properties", ()), *maker.fixture]
    if likely := next((name for name in keys if name in maker.profile.seed_echo_keys), None):
        return f'The config has no `{key}`. If `{likely}` seeds the game, set `[game] seed_key = "{likely}"`.'
    return f"The game's config has no `{key}`; `[game] seed_key` in the settings names another."


def for_more_seeds(so_far: SoFar) -> Retry | None:
    """The episodes to add before a game is blamed for what its seed does."""
    return _with_the_league(so_far) or _with_more_draws(so_far)


def _with_the_league(so_far: SoFar) -> Retry | None:
    """A fixture may pin its map, and two seeds may agree by chance. So the first variant is tried with a third."""
    episodes, manifest, profile = finished_named(so_far.episodes, SEEDED_PAIR), so_far.manifest, so_far.profile
    if not episodes or manifest is None or TRIAL_SEEDED[0] in so_far.scenarios:
        return None
    league = [episode for episode in so_far.episodes if Kind.LEAGUE in episode.record.kinds]
    if any(episode.record.ending != Ending.FINISHED for episode in league) or not so_far.fits(*league):
        return None
    pair = pair_of(episodes, profile)
    if pair.shows_an_effect or (pair.same.opening and not pair.ticks):
        return None
    variant, editor, usual = manifest.variants[0], ConfigEditor(manifest, profile), so_far.scenarios[SEEDED_PAIR[0]]
    size = seat_count(manifest, variant.game_config) or len(usual.seats)
    one, other = (editor.with_seed(variant.game_config, size, seeds) for seeds in (SEEDS, _THIRD_SEEDS))
    if one is None or other is None:
        return None
    seats = tuple(islice(cycle(usual.seats), size))

    def trial(name: str, purpose: str, config: Config, *behaviours: Behaviour) -> Scenario:
        purpose = f"Variant {variant.id}, {purpose}"
        return Scenario(name, (Kind.SEED_TRIAL,), purpose, config, seats, usual.rules, behaviours, variant.id)

    first, second, third = TRIAL_SEEDED
    trials = [
        trial(first, "with a fixed seed", one),
        trial(second, "with the same seed again", one),
        trial(third, "with another seed", other, HoldActions()),
    ]
    if not all(gets_a_seed_hosted(each.game_config) for each in manifest.variants) and "unseeded-1" in so_far.scenarios:
        trials += [trial(name, "as it is written", variant.game_config) for name in TRIAL_UNSEEDED]
    return Retry(
        tuple(trials), f"The fixture shows nothing of its seed; trying variant {variant.id}", side_by_side=True
    )


def _with_more_draws(so_far: SoFar) -> Retry | None:
    """Where a seed decides little, such as who starts, a few unseeded episodes can agree by chance."""
    episodes, drawn = finished_named(so_far.episodes, SEEDED_PAIR), finished_named(so_far.episodes, _UNSEEDED)
    if not episodes or not drawn or _MORE_UNSEEDED[0] in so_far.scenarios or not so_far.fits(*drawn):
        return None
    if so_far.manifest and all(gets_a_seed_hosted(variant.game_config) for variant in so_far.manifest.variants):
        return None
    pair = pair_of(episodes, so_far.profile)
    if not pair.shows_an_effect or pair.start_alike(drawn) is False:
        return None
    more = tuple(replace(so_far.scenarios[_UNSEEDED[0]], name=name) for name in _MORE_UNSEEDED)
    return Retry(more, "Two episodes with no seed opened alike; playing more, to rule out chance", side_by_side=True)


@dataclass(frozen=True)
class HoldActions:
    """Holds a few actions back, to learn whether the game waits for them or runs on the clock."""

    slot: int = 0

    def install(self, live: LiveEpisode) -> None:
        seat, waited = live.seats[self.slot], list[bool]()
        last_news, gap = 0.0, 0.0

        async def hold(sender: Sender, message: Message) -> Sequence[Message]:
            nonlocal last_news, gap
            if sender == "game" and not is_small_talk(message.head, live.profile):
                last_news, gap = live.now(), live.now() - last_news if last_news else 0.0
            elif sender == "seat" and live.all_joined() and seat.sent in _HELD_ACTIONS and all(waited):
                seconds, traffic = min(2.0, max(0.3, 3 * gap)), seat.record.traffic
                await asyncio.sleep(_ECHO_SECONDS)
                since = last_news
                moved = await live.until(lambda: last_news > since or (traffic and traffic.closed_at), seconds)
                waited.append(not moved)
                if len(waited) > 1 or moved:
                    live.record.waits_for_actions = all(waited)
            return [message]

        seat.filters.append(hold)
