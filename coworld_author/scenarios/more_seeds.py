"""Cheap episodes under more seeds, and those that show whether a failure is its seed's doing."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial

from coworld_author.analysis.pace import frame_count, playing_time
from coworld_author.analysis.script import Script
from coworld_author.analysis.seed_faults import Failure, failure_of, has_made_up_config, is_plain, seed_faults
from coworld_author.errors import UsageError
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.terms import Capability, Ending, Kind
from coworld_author.harness.experiment import Experiment, SoFar
from coworld_author.harness.scenario import Scenario
from coworld_author.scenarios.maker import OTHER_SEEDS, ScenarioMaker
from coworld_author.scenarios.recording import recorded_script, with_script
from coworld_author.scenarios.scripted import Scripted
from coworld_author.scenarios.stopping import CheapPlay, PlayFor
from coworld_author.scenarios.variants import OWN_SEED_KINDS

CHEAP_SEEDS = 10

_CHEAP, _SEED = "more-seeds", "seed"
_NAMED = re.compile(rf"{_SEED}-(-?[0-9]{{1,19}})(-again)?")
# Each confirmation costs a whole episode, and a game that a script upsets fails in every cheap one.
_TRIES_FOR_ONE_FAILURE = 3
_MOST_PLAIN_FAILURES = 3
_FIXTURES_LONG = 15
_ENDINGS_TO_COMPARE = 3


def seed_experiments(maker: ScenarioMaker) -> list[Experiment]:
    if not maker.can_seed:
        return []
    return [
        Experiment(_CHEAP, (Kind.MORE_SEEDS,), partial(_cheap_episodes, maker), after=(Kind.ORDINARY,)),
        Experiment(_SEED, (Kind.MORE_SEEDS, *OWN_SEED_KINDS), partial(_confirmations, maker), after=(), why_not=""),
    ]


def seed_scenario(maker: ScenarioMaker, seed: int | None, suffix: str = "") -> Scenario | None:
    """The fixture with its real baselines. None if its schema does not take this seed."""
    config = None if seed is None else maker.editor.with_seed(maker.fixture, maker.size, [seed])
    if config is None:
        return None
    name, purpose = f"{_SEED}-{seed}{suffix}", f"The fixture with seed {seed}"
    return maker.scenario(name, [Kind.MORE_SEEDS], purpose, PlayFor(maker.timeout, _FIXTURES_LONG), config=config)


def named_seeds(maker: ScenarioMaker, names: Sequence[str]) -> Iterator[Scenario]:
    """`--scenario seed-N` plays any seed."""
    for name in dict.fromkeys(names):
        if maker.can_seed and (name == _SEED or name.startswith(f"{_SEED}-")):
            match = _NAMED.fullmatch(name)
            scenario = seed_scenario(maker, int(match[1]), match[2] or "") if match else None
            if scenario is None or scenario.name != name:
                remedy = "Write seed-N, where N is a whole number that the config schema takes as a seed."
                raise UsageError(f"This game has no scenario named {name!r}.", remedy)
            yield scenario


def _cheap_episodes(maker: ScenarioMaker, so_far: SoFar) -> Iterator[Scenario]:
    """The script need not be faithful: whatever fails here is played again with the real baselines."""
    finished = (each for each in so_far.episodes if is_plain(each) and each.record.ending == Ending.FINISHED)
    source = next(finished, None)
    if source is None or any(name.startswith(_CHEAP) for name in so_far.scenarios) or so_far.is_pending(Kind.ORDINARY):
        return
    relayed = Capability.RELAY in so_far.capabilities and not maker.manifest.game_hosted
    script = (recorded_script(source, so_far.profile) if relayed else None) or _joining_only(source)
    # A seat that waits for its cue to leave reads every frame closely, which costs more than the episode does.
    script = script.model_copy(update={"lines": tuple(line for line in script.lines if line.kind != "close")})
    seeds = {maker.profile.seed_of(scenario.config) for scenario in so_far.scenarios.values() if _is_plain(scenario)}
    for number in range(1, CHEAP_SEEDS + 1):
        name = f"{_CHEAP}-{number}"
        config = maker.editor.with_own_seed(maker.fixture, maker.size, name)
        if (seed := maker.profile.seed_of(config)) in seeds and number > 1:
            continue  # The schema allows few.
        seeds.add(seed)
        scenario = maker.scenario(name, [Kind.MORE_SEEDS], f"A short play with seed {seed}", config=config)
        if not maker.manifest.game_hosted:
            scenario = with_script(scenario, Scripted(script, tuple(range(maker.size))))
        yield replace(scenario, behaviours=(*scenario.behaviours, CheapPlay(script.seconds)))


def _joining_only(source: Episode) -> Script:
    queries = tuple(seat.traffic.added_query if seat.traffic else "" for seat in source.record.seats)
    return Script(source=source.name, lines=(), queries=queries, seconds=playing_time(source))


def _is_plain(scenario: Scenario) -> bool:
    return Kind.ORDINARY in scenario.kinds or Kind.RESEEDED in scenario.kinds or scenario.name.startswith(f"{_SEED}-")


def _confirmations(maker: ScenarioMaker, so_far: SoFar) -> Iterator[Scenario]:
    """One seed at a time for each kind of failure, so that a common one is confirmed once."""
    episodes = [each for each in so_far.episodes if each.record.seed is not None and not has_made_up_config(each)]
    faults, suspects = seed_faults(episodes), dict[Failure | None, list[Episode]]()
    for episode in episodes:
        is_ours = Kind.SMOKE not in episode.record.kinds and (failure := failure_of(episode))
        if is_ours and not any(fault.explains(episode) for fault in faults):
            suspects.setdefault(failure, []).append(episode)
    suspects[None] = _odd_one_out(so_far)
    for alike in suspects.values():
        tried = set[int | None]()
        for episode in alike:
            if len(tried) >= _TRIES_FOR_ONE_FAILURE:
                break
            is_open, scenario = _next_step(maker, so_far, episode)
            if scenario and so_far.time_left > 0:
                yield scenario
            if is_open:
                break
            if f"{_SEED}-{episode.record.seed}" in so_far.scenarios:
                tried.add(episode.record.seed)


def _odd_one_out(so_far: SoFar) -> list[Episode]:
    """A cheap episode is cut off long before a hang would be called one, so it shows only beside others that ended."""
    if any(name.startswith(_CHEAP) for name in so_far.pending):
        return []
    cheap = [episode for episode in so_far.episodes if episode.name.startswith(_CHEAP)]
    cut = [episode for episode in cheap if episode.record.ending == Ending.OPENED]
    if not cut or len(cheap) - len(cut) < _ENDINGS_TO_COMPARE:
        return []
    usual = sorted(frame_count(episode) for episode in cheap if episode not in cut)[(len(cheap) - len(cut)) // 2]
    return [max(cut, key=lambda episode: max(frame_count(episode) / usual, usual / frame_count(episode)))]


def _next_step(maker: ScenarioMaker, so_far: SoFar, suspect: Episode) -> tuple[bool, Scenario | None]:
    """Whether its seed is still in question, and what to play for that now."""
    seed, name = suspect.record.seed, f"{_SEED}-{suspect.record.seed}"
    planned = {key: maker.profile.seed_of(each.config) for key, each in so_far.scenarios.items() if _is_plain(each)}
    pending = {planned[key] for key in so_far.pending if key in planned}
    plain = [episode for episode in so_far.episodes if is_plain(episode)]
    same = [episode for episode in plain if episode.record.seed == seed]
    if not all(map(failure_of, same)):
        return False, None
    if seed in pending:
        return True, None
    if not same:
        witness = None if name in planned else _cached_scenario(maker, seed, "")
        return witness is not None, witness
    if not any(episode.record.ending == Ending.FINISHED for episode in plain):
        if pending or len(set(planned.values())) >= _MOST_PLAIN_FAILURES:
            return True, None
        known_to_finish = maker.profile.seed_of(maker.manifest.certification.game_config)
        untried = (each for each in (known_to_finish, *OTHER_SEEDS) if each not in planned.values())
        return True, next(filter(None, (_cached_scenario(maker, each, "") for each in untried)), None)
    suffix = next((suffix for suffix in ("", "-again") if name + suffix not in planned), None)
    again = None if suffix is None else _cached_scenario(maker, seed, suffix)
    return again is not None, again


_cached_scenario = lru_cache(maxsize=64)(seed_scenario)
