"""Episodes that show who is told what. Their seats are scripted, so each costs one container."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial

from coworld_author.analysis.secrets import sealed
from coworld_author.analysis.secrets.sealed import CHANGED, HELD, HELD_AGAIN, Change
from coworld_author.analysis.secrets.story import LONG_OPENING, stories_of, story_of
from coworld_author.analysis.secrets.tracking import MORE_DEALS, private_values
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.folder import Unplayed
from coworld_author.evidence.terms import Kind
from coworld_author.harness.experiment import Experiment, SoFar
from coworld_author.harness.scenario import Behaviour, Scenario
from coworld_author.profile import GameProfile
from coworld_author.scenarios.configs import Config
from coworld_author.scenarios.held_moves import HoldOneMove, OnlyTheDeal
from coworld_author.scenarios.maker import Planned, ScenarioMaker
from coworld_author.scenarios.recording import longest_for, recorded_script, with_script
from coworld_author.scenarios.scripted import Scripted

_MOST_EPISODES = 4
_DEALS = (Kind.ORDINARY, Kind.RESEEDED, Kind.UNSEEDED)
_SEEDS = (604_817_293, 287_530_146, 893_462_751, 150_978_634)
# No deadline may pass while a move is held: the game would rightly show the others.
_ROOMY_WAIT_SECONDS = 5.0
_HOLDING_SECONDS = 5.0
_SLACK_SECONDS = 0.05


def experiments(maker: ScenarioMaker) -> Iterator[Experiment]:
    if not maker.manifest.game_hosted and maker.size > 1:
        kinds = (Kind.SECRETS,)
        yield Experiment(HELD, kinds, partial(_sealed_moves, maker), after=_DEALS[:2], why_not="")
        yield Experiment(MORE_DEALS, kinds, partial(_more_deals, maker), after=_DEALS, why_not="")


def _again(maker: ScenarioMaker, so_far: SoFar, name: str, purpose: str, behaviour: Behaviour) -> Planned:
    """The script need not be faithful: these episodes read only the opening, and are compared with each other."""
    main = so_far.finished(Kind.ORDINARY)[0]
    if (script := recorded_script(main, so_far.profile)) is None:
        reason = f"Episode {main.name} was not recorded whole, so its seats cannot be played again."
        return Unplayed(name=name, kinds=[Kind.SECRETS], reason=reason)
    usual = so_far.scenarios[main.name]
    config: Config = dict(usual.config)
    waits = so_far.profile.other_waits(config)
    for key in so_far.profile.turn_wait_keys.value:
        if 0 < waits.get(key, 0) < _ROOMY_WAIT_SECONDS:
            config = maker.editor.with_wait(config, maker.size, key, _ROOMY_WAIT_SECONDS)
    scenario = replace(usual, name=name, kinds=(Kind.SECRETS,), purpose=purpose, config=config)
    scenario = with_script(
        scenario, Scripted(script, tuple(range(maker.size)), longest=longest_for(script) + _HOLDING_SECONDS)
    )
    return replace(scenario, behaviours=(*scenario.behaviours, behaviour))


def _sealed_moves(maker: ScenarioMaker, so_far: SoFar) -> Iterator[Planned]:
    if not so_far.finished(Kind.ORDINARY) or so_far.is_pending(Kind.RESEEDED):
        return
    recorded = (so_far.finished(Kind.ORDINARY)[0], *so_far.finished(Kind.RESEEDED))
    if not _moves_at_once(recorded, so_far.profile):
        return
    again, played = partial(_again, maker, so_far), {episode.name: episode for episode in so_far.ended(Kind.SECRETS)}
    yield again(HELD, "One seat's move is held back while the others' go through", HoldOneMove())
    if HELD in played and (change := _change(played[HELD], recorded, so_far.profile)):
        yield again(CHANGED, "The same, with one value of a move changed", HoldOneMove(change, changes_it=True))
        if CHANGED in played and _may_be_noise(played[HELD], played[CHANGED], so_far.profile):
            yield again(HELD_AGAIN, "The same without the change, to rule out noise", HoldOneMove(change))


@lru_cache(maxsize=2)
def _moves_at_once(recorded: tuple[Episode, ...], profile: GameProfile) -> bool:
    return sealed.has_sealed_rounds([story_of(episode, profile, LONG_OPENING) for episode in recorded])


@lru_cache(maxsize=2)
def _change(held: Episode, recorded: tuple[Episode, ...], profile: GameProfile) -> Change | None:
    stories = [story_of(episode, profile, LONG_OPENING) for episode in recorded]
    return sealed.change_to_try(story_of(held, profile), stories)


@lru_cache(maxsize=2)
def _may_be_noise(held: Episode, changed: Episode, profile: GameProfile) -> bool:
    comparison = sealed.compared(story_of(held, profile), story_of(changed, profile))
    return bool(comparison and comparison.shows and not comparison.shows[0].is_copy)


def _more_deals(maker: ScenarioMaker, so_far: SoFar) -> Iterator[Planned]:
    """Only when something seems to follow a private value, and the deals so far are too few to tell."""
    if not so_far.finished(Kind.ORDINARY) or any(map(so_far.is_pending, _DEALS)):
        return
    holding = [plan.name for plan in _sealed_moves(maker, so_far) if isinstance(plan, Scenario)]
    if any(name in so_far.pending or name not in so_far.scenarios for name in holding):
        return
    episodes = tuple(dict.fromkeys(episode for kind in _DEALS for episode in so_far.finished(kind)))
    if not _has_a_suspect(episodes, so_far.profile):
        return
    for number, seed in enumerate(_SEEDS[: _MOST_EPISODES - len(holding)], 1):
        plan = _again(maker, so_far, f"{MORE_DEALS}-{number}", "Another deal, in which no seat moves", OnlyTheDeal())
        if isinstance(plan, Scenario):
            seeds = (seed, seed % 10**6, seed % 10**4, seed % 100)
            plan = replace(plan, config=maker.editor.with_seed(dict(plan.config), maker.size, seeds) or plan.config)
        yield plan


@lru_cache(maxsize=2)
def _has_a_suspect(episodes: tuple[Episode, ...], profile: GameProfile) -> bool:
    stories = stories_of(episodes[0], episodes, profile, LONG_OPENING)
    found = [each for each in private_values(stories, (0, _SLACK_SECONDS)) if each.tracked]
    proven = {each.candidate for each in found if not each.slack and each.tracked[0].is_sure}
    return any(each.candidate not in proven for each in found)
