"""The recorded episode that experiments play again, and the control that shows whether its script can be trusted."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from coworld_author.analysis.episode_diff import diff_of
from coworld_author.analysis.script import Script, script_of
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.terms import Kind
from coworld_author.harness.experiment import Experiment, SoFar
from coworld_author.harness.scenario import Behaviour, Scenario
from coworld_author.profile import GameProfile
from coworld_author.scenarios.maker import ScenarioMaker
from coworld_author.scenarios.scripted import Scripted

RECORDED = (Kind.ORDINARY, Kind.CONTROL)
"""The `after` of an experiment that plays the recording again."""

_TIMES_AS_LONG = 2
_SPARE_SECONDS = 8
_WORTH_A_GUESS_SECONDS = 6


@dataclass(frozen=True)
class Recording:
    """An ordinary episode that finished."""

    scenario: Scenario
    episode: Episode
    script: Script | None
    """None unless a control has shown that the game repeats under it, or has so far."""
    proviso: Callable[[SoFar], bool | None] | None = None
    """While the control is still in play, every scenario that is made from this needs it."""

    def again(
        self,
        name: str,
        kinds: Sequence[Kind],
        purpose: str,
        *behaviours: Behaviour,
        unscripted: Collection[int] = (),
        **changes: Any,
    ) -> Scenario:
        """The same scenario with these behaviours and changed fields.

        Seats are scripted where that is faithful, and are otherwise the real baselines; relay filters work on both.
        Name in `unscripted` the seats that need their player, or that a behaviour takes over.
        """
        scenario = replace(
            self.scenario, name=name, kinds=tuple(kinds), purpose=purpose, proviso=self.proviso, **changes
        )
        size = len(scenario.seats)
        slots = [slot for slot in range(size) if slot not in unscripted and slot - size not in unscripted]
        if self.script and slots:
            scenario = with_script(scenario, Scripted(self.script, tuple(slots)))
        return replace(scenario, behaviours=(*scenario.behaviours, *behaviours))


def with_script(scenario: Scenario, scripted: Scripted) -> Scenario:
    return replace(scenario, behaviours=(*scenario.behaviours, scripted), scripted_seats=len(scripted.slots))


def recording(so_far: SoFar) -> Recording | None:
    """None until an ordinary episode has finished, and its control, if it has one, has shown enough."""
    episode = next(iter(so_far.finished(Kind.ORDINARY)), None)
    if episode is None or (not so_far.has_planned(Kind.CONTROL) and any(_control(so_far))):
        return None
    script, scenario = recorded_script(episode, so_far.profile), so_far.scenarios[episode.name]
    if (is_faithful := _is_faithful(so_far)) is not None:
        return Recording(scenario, episode, script if is_faithful else None)
    # A script that does not fit its game nearly always shows it in the first moves.
    if script and script.seconds > _WORTH_A_GUESS_SECONDS and so_far.control == "followed":
        return Recording(scenario, episode, script, proviso=_is_faithful)
    return None


def _is_faithful(so_far: SoFar) -> bool | None:
    """Whether the game repeats under the script. None while the control may yet show either."""
    if so_far.is_pending(Kind.CONTROL):
        return False if so_far.control == "left" else None
    pairs = zip(so_far.finished(Kind.ORDINARY), so_far.finished(Kind.CONTROL), strict=False)
    return any(_repeats(episode, control, so_far.profile) for episode, control in pairs)


@lru_cache(maxsize=2)
def recorded_script(episode: Episode, profile: GameProfile) -> Script | None:
    return script_of(episode, profile)


@lru_cache(maxsize=2)
def _repeats(episode: Episode, control: Episode, profile: GameProfile) -> bool:
    play = control.record.scripted
    return bool(play and play.was_followed) and not diff_of(episode, control, profile).parted


def longest_for(script: Script) -> float:
    """An episode that outlasts this has left its script, and waits out deadlines for moves that will not come."""
    return _TIMES_AS_LONG * script.seconds + _SPARE_SECONDS


def experiments(maker: ScenarioMaker) -> Iterator[Experiment]:
    if not maker.manifest.game_hosted:
        wanted_for = (Kind.CONTROL, Kind.SEEDED) if maker.can_seed else (Kind.CONTROL,)
        yield Experiment("control", wanted_for, _control, after=(Kind.ORDINARY,), why_not="")


def _control(so_far: SoFar) -> Iterator[Scenario]:
    for episode in so_far.finished(Kind.ORDINARY)[:1]:
        script = recorded_script(episode, so_far.profile)
        # A script pays only if there is time for what is played with it.
        if script and so_far.fits(episode, episode):
            purpose = f"{episode.name} again, with its seats' recorded actions"
            again = replace(so_far.scenarios[episode.name], name="control", kinds=(Kind.CONTROL,), purpose=purpose)
            yield with_script(again, Scripted(script, tuple(range(len(again.seats))), longest=longest_for(script)))
