"""Episodes that show whether scores belong to their seats. `analysis/scores/` says which are wanted."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from coworld_author.analysis.scores.attribution import read_attribution
from coworld_author.analysis.scores.board import BROKEN_KINDS, USUAL_KINDS, Scoreboard, Trial, is_tied
from coworld_author.analysis.scores.effort import read_effort
from coworld_author.analysis.scores.reordering import RENAMED, REORDERED, read_reordering
from coworld_author.analysis.script import Line, Script
from coworld_author.analysis.topics import is_greeting, topic_of
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.terms import Capability, Kind, Role
from coworld_author.harness.experiment import Experiment, SoFar
from coworld_author.harness.live import LiveEpisode
from coworld_author.harness.scenario import Behaviour, Scenario
from coworld_author.profile import GameProfile
from coworld_author.scenarios import behaviours as do
from coworld_author.scenarios.maker import ScenarioMaker
from coworld_author.scenarios.recording import RECORDED, Recording, longest_for, recording, with_script
from coworld_author.scenarios.scripted import Scripted

_READ = (*USUAL_KINDS, *BROKEN_KINDS)
_TOKEN_LABEL = re.compile(rb"<token (\d+)>")
# Narrow schemas get the smaller seeds.
_SEED_LIMITS = (10**9, 10**6, 10**4, 100)


@dataclass(frozen=True)
class JoinOrder:
    """The seats join in this order."""

    slots: tuple[int, ...]

    def install(self, live: LiveEpisode) -> None:
        live.joining_order[:] = self.slots


def experiments(maker: ScenarioMaker) -> Iterator[Experiment]:
    yield Experiment("join-order", (Kind.JOIN_ORDER,), partial(_slots, maker), (*RECORDED, *_READ), why_not="")
    yield Experiment("idle", (Kind.IDLE,), partial(_effort, maker), (*RECORDED, *_READ), why_not="")


def _slots(maker: ScenarioMaker, so_far: SoFar) -> Iterator[Scenario]:
    if so_far.is_pending(Kind.JOIN_ORDER) or (recorded := recording(so_far)) is None:
        return
    board = Scoreboard(so_far.episodes, so_far.profile, can_script=recorded.script is not None)
    seats_join = not maker.manifest.game_hosted
    if seats_join and Capability.RELAY not in so_far.capabilities:
        return
    if not any(map(so_far.is_pending, _READ)):
        wanted = read_attribution(board, seats_join=seats_join).wanted
    elif seats_join and not is_tied(recorded.episode) and (reading := read_reordering(board)):
        wanted = reading.wanted  # It reads only the recording, so it need not wait for the others.
    else:
        return
    if REORDERED in wanted:
        wanted = (*wanted, RENAMED)  # A sound game needs that next, so the two are played side by side.
    yield from _scenarios(maker, so_far, recorded, Kind.JOIN_ORDER, wanted)


def _effort(maker: ScenarioMaker, so_far: SoFar) -> Iterator[Scenario]:
    if any(map(so_far.is_pending, (*_READ, Kind.IDLE))) or (recorded := recording(so_far)) is None:
        return
    board = Scoreboard(so_far.episodes, so_far.profile, can_script=recorded.script is not None)
    if board.usual:
        wanted = read_effort(board, maker.manifest.tags or ()).wanted
        yield from _scenarios(maker, so_far, recorded, Kind.IDLE, wanted)


def _scenarios(
    maker: ScenarioMaker, so_far: SoFar, recorded: Recording, kind: Kind, trials: Sequence[Trial]
) -> Iterator[Scenario]:
    for trial in trials:
        # The game waits out its deadlines for an idle seat, so the shortened config of such an episode is used.
        like = (Kind.ABSENT,) if trial.absent else (Kind.SILENT, Kind.BAD_FILE) if trial.idle else ()
        if trial.config == "other-seed":
            like = (Kind.RESEEDED,)
        models = [episode for each in like for episode in so_far.finished(each) if episode.scores]
        models = models if like else [recorded.episode]
        if models and so_far.fits(models[0]):
            yield from _scenario(maker, so_far, models[0], recorded, kind, trial)


def _scenario(
    maker: ScenarioMaker, so_far: SoFar, like: Episode, recorded: Recording, kind: Kind, trial: Trial
) -> Iterator[Scenario]:
    model = so_far.scenarios[like.name]
    config, size = dict(model.config), maker.size
    if trial.config == "hosted-names":
        if (named := maker.editor.with_hosted_names(config, size)) is None:
            return
        config = named
    elif trial.config == "fixture":
        first = [maker.profile.seed_of(recorded.scenario.config) or 0]
        dealt = [random.Random(trial.deal).randrange(limit // 10, limit) for limit in _SEED_LIMITS] + [trial.deal]
        config = (maker.can_seed and maker.editor.with_seed(config, size, dealt if trial.deal else first)) or config
    order = (*range(1, size), 0) if trial.rotated else tuple(range(size))
    behaviours: list[Behaviour] = [JoinOrder(order), *map(do.Absent, trial.absent)]
    for slot in trial.idle:
        behaviours.append(do.BadFile(Role.EMPTY_FILE, b"", slot) if maker.manifest.game_hosted else do.Silent(slot))
    scenario = replace(
        model,
        name=trial.name,
        kinds=(kind,),
        purpose=trial.purpose,
        config=config,
        behaviours=tuple(behaviours),
        hosted_names=trial.config == "hosted-names",
        unshortened=None,
        scripted_seats=0,
        proviso=recorded.proviso,
    )
    if trial.actions != "baselines" and recorded.script:
        script = _moved(recorded.script, order) if trial.actions == "by-arrival" else recorded.script
        slots = tuple(slot for slot in range(size) if slot not in (*trial.idle, *trial.absent))
        longest = longest_for(script) + like.record.seconds
        scenario = with_script(scenario, Scripted(_greeting_in(order, script, maker.profile), slots, longest=longest))
    yield scenario


def _moved(script: Script, order: Sequence[int]) -> Script:
    """The nth seat to join speaks the lines of seat n, with its own token."""

    def retokened(data: bytes) -> bytes:
        labels = {b"%d" % part: b"<token %d>" % slot for part, slot in enumerate(order)}
        return _TOKEN_LABEL.sub(lambda label: labels.get(label[1], label[0]), data)

    lines = (line.model_copy(update={"slot": order[line.slot], "data": retokened(line.data)}) for line in script.lines)
    queries = (retokened(script.queries[order.index(slot)].encode()).decode() for slot in range(len(order)))
    return script.model_copy(update={"lines": tuple(lines), "queries": tuple(queries)})


def _greeting_in(order: Sequence[int], script: Script, profile: GameProfile) -> Script:
    """To some games a seat joins with its first message, so those that only register come in the new order too."""
    firsts = {line.slot: line for line in reversed(script.lines) if line.kind != "close"}
    topics = Counter((line.slot, topic_of(line.data, profile)) for line in script.lines if line.kind != "close")

    def registers(line: Line) -> bool:
        has_own_topic = topics[line.slot, topic_of(line.data, profile)] == 1
        return line.cue is None or has_own_topic or is_greeting(line.data, profile)

    opening = [line for line in script.lines[: len(order)] if firsts.get(line.slot) is line and registers(line)]
    if len(opening) < len(order):
        return script
    opening.sort(key=lambda line: order.index(line.slot))
    return script.model_copy(update={"lines": (*opening, *script.lines[len(order) :])})
