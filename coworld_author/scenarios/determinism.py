"""What to play before a game is blamed for going two ways under one seed."""

from dataclasses import replace

from coworld_author.analysis.determinism import LOCKSTEP_PAIR, control_explains, joined_on_one_tick, lockstep_pair
from coworld_author.analysis.episode_diff import carried_ids, diff_of
from coworld_author.analysis.script import Script
from coworld_author.analysis.seeding import SEEDED_PAIR, SeededPair, finished_named
from coworld_author.analysis.topics import is_handshake
from coworld_author.evidence.terms import Kind
from coworld_author.harness.experiment import Retry, SoFar
from coworld_author.harness.scenario import Scenario
from coworld_author.manifest.game_schemas import config_errors
from coworld_author.profile import GameProfile
from coworld_author.scenarios.recording import longest_for, recorded_script, with_script
from coworld_author.scenarios.scripted import Scripted

_RUNS = 3
_SPACING_SECONDS = 0.03
_LEAST_SPACING_SECONDS = 0.003
# All the spacing of one episode together.
_SPACED_SECONDS = 10.0
_LONGEST_IDLE_SECONDS = 20.0


def with_the_same_actions(so_far: SoFar) -> Retry | None:
    """A race between seats, load or a random baseline can part two runs of one seed. Scripts rule them all out."""
    episodes = finished_named(so_far.episodes, SEEDED_PAIR[:2])
    if not episodes or so_far.has_planned(Kind.SAME_ACTIONS) or not so_far.fits(episodes[0]):
        return None
    first, profile, ids = episodes[0], so_far.profile, carried_ids(so_far.episodes)
    others = [diff_of(first, other, profile, ids) for other in finished_named(so_far.episodes, SEEDED_PAIR[2:])]
    pair = SeededPair(diff_of(first, episodes[1], profile, ids), next(iter(others), None))
    if not pair.same.parted:
        return None
    if any(control_explains(pair, diff_of(first, each, profile)) for each in so_far.finished(Kind.CONTROL)):
        return None
    usual = so_far.scenarios[first.name]
    return _in_lockstep(so_far, usual) or _with_scripts(so_far, lockstep_pair(so_far.episodes, profile) or pair)


def _in_lockstep(so_far: SoFar, usual: Scenario) -> Retry | None:
    if not so_far.profile.lockstep.value or so_far.has_planned(Kind.LOCKSTEP):
        return None
    config = {**usual.config, **so_far.profile.lockstep.value}
    if so_far.manifest and config_errors(so_far.manifest, config, len(usual.seats)):
        return None
    purpose = f"{usual.name} again, with the game waiting for each action"
    again = replace(usual, kinds=(Kind.LOCKSTEP,), purpose=purpose, config=config)
    runs = tuple(replace(again, name=name) for name in LOCKSTEP_PAIR)
    return Retry(runs, "Two episodes of one seed differed; playing two more in lockstep", side_by_side=True)


def _with_scripts(so_far: SoFar, pair: SeededPair) -> Retry | None:
    first, profile = pair.first, so_far.profile
    if not pair.same.has_frames or not pair.same.parted or (script := recorded_script(first, profile)) is None:
        return None
    if pair.ticks and not any(joined_on_one_tick(pair.same)):
        return None
    if not pair.ticks and pair.same.opening and pair.same.opening.difference.is_broad:
        return None
    usual, slots = so_far.scenarios[first.name], tuple(pair.same.slots)
    if pair.ticks:
        purpose = "The same seed, with seats that do nothing"
        longest = min(script.seconds + 1, _LONGEST_IDLE_SECONDS)
        scripted = Scripted(_only_greetings(script, profile), slots, longest=longest)
    else:
        purpose = f"{usual.name} again, with its recorded actions one at a time"
        shortest_wait = min(profile.other_waits(usual.config).values(), default=1.0)
        spacing = min(_SPACING_SECONDS, shortest_wait / (4 * len(slots)), _SPACED_SECONDS / (len(script.lines) or 1))
        spacing = max(spacing, _LEAST_SPACING_SECONDS)
        scripted = Scripted(script, slots, spacing, longest_for(script) + spacing * len(script.lines))
    again = with_script(replace(usual, kinds=(Kind.SAME_ACTIONS,), purpose=purpose), scripted)
    runs = tuple(replace(again, name=f"same-actions-{number}") for number in range(1, _RUNS + 1))
    return Retry(runs, "Two episodes of one seed differed; playing more, with the same actions", side_by_side=True)


def _only_greetings(script: Script, profile: GameProfile) -> Script:
    """A game may not start until its seats have said that they are there."""
    greetings = []
    for slot in range(len(script.queries)):
        lines = [line for line in script.lines if line.slot == slot and line.kind != "close"]
        greetings += [line for number, line in enumerate(lines) if is_handshake(number, line.data, profile)]
    return script.model_copy(update={"lines": tuple(greetings)})
