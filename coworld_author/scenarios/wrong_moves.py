"""Plans the episodes in which real actions are changed, and those in which a peer stops reading or comes back."""

import random
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import islice

from coworld_author.analysis.changes import Shape, ideas_for, shapes_of
from coworld_author.analysis.pestering import longest_idle_time, turn_deadline
from coworld_author.analysis.topics import MOST_GREETINGS, is_greeting, is_small_talk
from coworld_author.evidence.episode import Episode, seat_frames
from coworld_author.evidence.folder import Unplayed
from coworld_author.evidence.pestering import Trial
from coworld_author.evidence.terms import RELAY_OUT_OF_REACH, Capability, Kind
from coworld_author.evidence.wrong_moves import Change, Timing
from coworld_author.harness.experiment import Experiment, SoFar
from coworld_author.harness.scenario import Behaviour, Scenario
from coworld_author.harness.wire import BINARY, TEXT, Message
from coworld_author.profile import GameProfile
from coworld_author.scenarios.connections import DeafSeat, DeafViewer, Reconnect, broken_seat_config
from coworld_author.scenarios.maker import Planned, ScenarioMaker, with_short_waits
from coworld_author.scenarios.off_script import EndOffScript, played_again
from coworld_author.scenarios.pestering import Pester
from coworld_author.scenarios.recording import RECORDED, Recording, longest_for, recording
from coworld_author.scenarios.shrinking import shrink
from coworld_author.scenarios.wrong_seat import WrongMoves

# With scripted seats an episode is one container, so there can be several.
_EPISODES_OF_EDITS = 5
_MOST_TURNS_USED = 60
_FLOOD = 2_000
_OPENING_FRAMES = 20
_INPUTS_OF_A_CLOCK = 50
_LONGEST_EARLY_ACTION = 4096
_SLOWEST_PACE = 1.0
_SHORTEST_DEADLINE = 0.3
_TIMINGS: dict[Timing, tuple[str, int]] = {
    "twice": ("twice", 2),
    "stale": ("of an earlier turn again", 1),
    "late": ("late", 1),
    "flood": (f"{_FLOOD:,} times", _FLOOD),
}
_NOTHING_TO_CHANGE = "The seats sent nothing that could be changed."


def experiments(maker: ScenarioMaker) -> Iterator[Experiment]:
    yield Experiment("deaf-viewer", (Kind.DEAF,), partial(_deaf_viewer, maker), after=RECORDED)
    if not maker.manifest.game_hosted:
        after = (*RECORDED, Kind.SHRINKING)
        yield Experiment("wrong-moves", (Kind.WRONG_MOVES,), partial(_wrong_moves, maker), after)
        yield Experiment("shrinking", (Kind.SHRINKING,), shrink, after=(), why_not="")
        yield Experiment("deaf-seat", (Kind.DEAF,), partial(_deaf_seat, maker), after=RECORDED)
        yield Experiment("reconnecting-seat", (Kind.RECONNECT,), partial(_reconnecting, maker), after=RECORDED)
        yield Experiment("pestering", (Kind.PESTERING,), partial(_pestering, maker), (*RECORDED, Kind.SILENT))


def explored_moves(maker: ScenarioMaker, so_far: SoFar, number: int) -> Scenario | None:
    """An episode of random wrong moves, the same for the same number. None while there are no actions to change.

    Its experiment needs `Kind.SHRINKING` in its `after`, beside `RECORDED`.
    """
    recorded = recording(so_far) if Capability.RELAY in so_far.capabilities else None
    if recorded is None or recorded.proviso or not (shapes := _shapes(recorded.episode, maker.profile)):
        return None
    dice = random.Random(number)
    edits = dice.choice(list(filter(None, _dealt(shapes, maker, _EPISODES_OF_EDITS, dice))))
    timings = [each for each in _timings(shapes, dice.choice(edits).slot) if dice.random() < 0.3]
    return _with_changes(maker, recorded, f"explore-moves-{number}", "Random wrong moves", [*edits, *timings])


@lru_cache(maxsize=2)
def _shapes(episode: Episode, profile: GameProfile) -> list[Shape]:
    return shapes_of(episode, profile)


def _wrong_moves(maker: ScenarioMaker, so_far: SoFar) -> Iterator[Planned]:
    if "wrong-moves-1" in so_far.scenarios or (recorded := recording(so_far)) is None:
        return
    unplayed = partial(Unplayed, name="wrong-moves", kinds=[Kind.WRONG_MOVES])
    if not recorded.episode.record.relayed:
        yield unplayed(reason=RELAY_OUT_OF_REACH)
    elif not (shapes := _shapes(recorded.episode, maker.profile)):
        yield unplayed(reason=_NOTHING_TO_CHANGE, applies=False)
    else:
        dealt = [edits for edits in _dealt(shapes, maker, _EPISODES_OF_EDITS if recorded.script else 1) if edits]
        timings = _timings(shapes, min(shapes[0].turns))
        if recorded.script:
            purpose = "One seat's actions come twice, early, late, out of turn, and thousands of times"
            yield _with_changes(maker, recorded, "wrong-moves-timing", purpose, timings)
        else:
            dealt[0] += _timings(shapes, dealt[0][0].slot)
        for number, changes in enumerate(dealt, 1):
            purpose = f"Real actions are sent with one thing changed, in {len(changes)} ways"
            yield _with_changes(maker, recorded, f"wrong-moves-{number}", purpose, changes)


def _dealt(
    shapes: Sequence[Shape], maker: ScenarioMaker, most: int, dice: random.Random | None = None
) -> list[list[Change]]:
    """Each episode's changes. As few are played as give each change a turn of its own."""
    ideas = {shape.name: ideas_for(shape, maker.size, maker.profile, dice) for shape in shapes}
    for count in range(1, most + 1):
        lanes = {shape.name: _lanes(shape, shapes, count, maker.size) for shape in shapes}
        needed = {name: sum(not idea.is_envelope for idea in each) for name, each in ideas.items()}
        if all(sum(lanes[each.name].values()) >= needed[each.name] for each in shapes if not each.is_opening):
            break
    episodes: dict[int, list[Change]] = defaultdict(list)
    for shape in shapes:
        room, load = lanes[shape.name], Counter[tuple[int, int]]()
        for idea in ideas[shape.name]:
            own = (lane for lane in room if idea.only_for in (None, lane[1]))
            lane = min(own, key=lambda lane: load[lane] / room[lane], default=None)
            if lane is not None:
                load[lane] += 1
                episodes[lane[0]].append(idea.given_to(lane[1], shape))
    return [episodes[number] for number in sorted(episodes)]


def _lanes(shape: Shape, shapes: Sequence[Shape], count: int, seats: int) -> dict[tuple[int, int], int]:
    """For each episode and seat that can send this shape, how many turns it has for that."""
    if shape.is_opening:
        # A changed greeting may cost a seat its place, so only one is put at that risk.
        return {(count - 1, max(shape.turns)): 1}
    # Two seats need all their turns. Of more, one is spared whose actions another seat makes too.
    spare = [slot for slot in range(seats) if seats > 2 and all(set(each.turns) != {slot} for each in shapes)]
    return {
        (number, slot): min(_MOST_TURNS_USED, max(1, turns - 1))
        for number in range(count)
        for slot, turns in shape.turns.items()
        if not spare or slot != spare[number % len(spare)]
    }


def _timings(shapes: Sequence[Shape], slot: int) -> list[Change]:
    own = [shape for shape in shapes if shape.turns[slot]]
    main = max(own, key=lambda shape: (not shape.is_opening, shape.turns[slot]))
    changes = []
    for shape in own:
        hows: list[Timing] = list(_TIMINGS) if shape is main else ["twice"]
        for number, how in enumerate(hows):
            what, times = _TIMINGS[how]
            at = min(number + 1, max(0, shape.turns[slot] - 2))
            changes.append(Change(slot=slot, shape=shape.name, how=how, what=what, times=times, at=at))
        action = next(action for sender, action in shape.samples if sender == slot)
        if not shape.is_opening and len(action.data) <= _LONGEST_EARLY_ACTION and len(changes) < 10:
            value = action.data.decode(errors="replace") if action.is_text else action.data.hex()
            path = ("text" if action.is_text else "binary",)
            early = Change(slot=slot, shape=shape.name, how="early", what="on joining", path=path, value=value)
            changes.append(early)
    if len(main.turns) > 1 and main.turns[slot] > 1:
        changes.append(Change(slot=slot, shape=main.name, how="out-of-turn", what="of another seat, on its turn"))
    return changes


def _with_changes(
    maker: ScenarioMaker, recorded: Recording, name: str, purpose: str, changes: Sequence[Change]
) -> Scenario:
    shapes = _shapes(recorded.episode, maker.profile)
    turns = {(slot, shape.name): count for shape in shapes for slot, count in shape.turns.items()}
    return _hurried(maker, recorded, name, Kind.WRONG_MOVES, purpose, WrongMoves(tuple(changes), turns))


def _with_the_silent_seats_waits(maker: ScenarioMaker, recorded: Recording) -> Scenario:
    config = broken_seat_config(maker, recorded.scenario.config)
    return with_short_waits(maker.editor, replace(recorded.scenario, config=config))


def _hurried(
    maker: ScenarioMaker,
    recorded: Recording,
    name: str,
    kind: Kind,
    purpose: str,
    *behaviours: Behaviour,
    unscripted: Collection[int] = (),
) -> Scenario:
    short = _with_the_silent_seats_waits(maker, recorded)
    waits = {"config": short.config, "unshortened": short.unshortened}
    if recorded.script:
        deadline = turn_deadline(short.config, maker.profile)
        behaviours += (EndOffScript(longest_for(recorded.script) + deadline * maker.size, kind == Kind.DEAF),)
    return recorded.again(name, [kind], purpose, *behaviours, unscripted=unscripted, **waits)


def _deaf_seat(maker: ScenarioMaker, so_far: SoFar) -> Iterator[Planned]:
    yield from (each for each in played_again(so_far, Kind.DEAF) if each.name.startswith("deaf-seat"))
    if "deaf-seat" in so_far.scenarios or (recorded := recording(so_far)) is None:
        return
    traffic = recorded.episode.record.seats[0].traffic
    seat = DeafSeat(0, _greetings(recorded.episode, maker.profile), traffic.added_query if traffic else "")
    if recorded.script:
        scenario = _hurried(maker, recorded, "deaf-seat", Kind.DEAF, "One seat never reads", seat, unscripted=[0])
    else:
        purpose = "One seat and one viewer never read"
        scenario = _hurried(maker, recorded, "deaf-seat", Kind.DEAF, purpose, seat, DeafViewer())
    yield replace(scenario, scripted_seats=scenario.scripted_seats + 1)


def _greetings(episode: Episode, profile: GameProfile) -> tuple[Message, ...]:
    """What seat 0 said before it played. A game on a clock may count a seat as there only from its first input."""
    traffic = episode.record.seats[0].traffic
    opens = any(shape.is_opening and shape.turns[0] for shape in _shapes(episode, profile))
    opens |= traffic is not None and traffic.sent >= _INPUTS_OF_A_CLOCK
    said, has_heard = list[Message](), False
    for frame in islice(episode.frames(seat_frames(0)), _OPENING_FRAMES):
        if frame.sender == "game":
            has_heard |= not is_small_talk(frame.data, profile)
        elif not has_heard or is_greeting(frame.data, profile) or (opens and not said):
            said.append(Message(TEXT if frame.kind == "text" else BINARY, len(frame.data), frame.data))
        else:
            break
    return tuple(said[:MOST_GREETINGS])


def _deaf_viewer(maker: ScenarioMaker, so_far: SoFar) -> Iterator[Planned]:
    yield from (each for each in played_again(so_far, Kind.DEAF) if each.name.startswith("deaf-viewer"))
    if (recorded := recording(so_far)) is None:
        return
    if recorded.script or maker.manifest.game_hosted:
        ending = [EndOffScript(longest_for(recorded.script), sits_out_silence=True)] if recorded.script else []
        yield recorded.again("deaf-viewer", [Kind.DEAF], "One viewer of /global never reads", DeafViewer(), *ending)
    else:
        reason = "The viewer that never reads is in episode deaf-seat, which saves starting the players again."
        yield Unplayed(name="deaf-viewer", kinds=[Kind.DEAF], reason=reason, applies=False)


def _reconnecting(maker: ScenarioMaker, so_far: SoFar) -> Iterator[Planned]:
    name = "reconnecting-seat"
    yield from played_again(so_far, Kind.RECONNECT)
    if name in so_far.scenarios or (recorded := recording(so_far)) is None:
        return
    if recorded.episode.record.relayed:
        purpose = "One seat loses its connection and comes back"
        yield _hurried(maker, recorded, name, Kind.RECONNECT, purpose, Reconnect(maker.size // 2))
    else:
        yield Unplayed(name=name, kinds=[Kind.RECONNECT], reason=RELAY_OUT_OF_REACH)


def _pestering(maker: ScenarioMaker, so_far: SoFar) -> Iterator[Planned]:
    if "pestering-turn" in so_far.scenarios or (recorded := recording(so_far)) is None:
        return
    unplayed, record = partial(Unplayed, name="pestering", kinds=[Kind.PESTERING]), recorded.episode.record
    shapes = _shapes(recorded.episode, maker.profile)
    if not record.relayed:
        yield unplayed(reason=RELAY_OUT_OF_REACH)
        return
    if not shapes:
        yield unplayed(reason=_NOTHING_TO_CHANGE, applies=False)
        return
    actions = sum(seat.traffic.sent for seat in record.seats if seat.traffic)
    pace = min(_SLOWEST_PACE, ((record.ended_at or 0) - (record.seated_at or 0)) / max(1, actions))
    firsts = ((shape, idea) for shape in shapes for idea in ideas_for(shape, maker.size, maker.profile)[:6])
    # Free text is seldom refused, so the changes to it come last.
    ideas = sorted(firsts, key=lambda each: each[1].value.startswith(('"', "<")))
    seat = Pester(
        trials=(),
        deadline=0,
        pace=pace,
        refusals=tuple(idea.given_to(maker.size - 1, shape) for shape, idea in ideas),
        openings=frozenset(shape.name for shape in shapes if shape.is_opening),
        cues=frozenset(line.cue.mark for line in recorded.script.lines if line.cue) if recorded.script else frozenset(),
    )
    short = _with_the_silent_seats_waits(maker, recorded)
    deadline = turn_deadline(short.config, maker.profile)
    if not deadline and so_far.is_pending(Kind.SILENT):
        return
    idle_times = (longest_idle_time(silent, maker.profile) for silent in so_far.ended(Kind.SILENT))
    deadline = deadline or max(idle_times, default=0)
    seat = replace(seat, deadline=max(deadline, _SHORTEST_DEADLINE))
    theft: tuple[Trial, ...] = ("out-of-turn",)
    purpose = "One seat keeps sending refused messages on its turn"
    # Real players cost a container each, so with them one episode has every trial.
    if recorded.script:
        other = "One seat sends another's action, and then thousands of large messages"
        yield recorded.again("pestering-flood", [Kind.PESTERING], other, replace(seat, trials=(*theft, "flood")))
        seat = replace(seat, trials=("drip",))
    else:
        purpose += ", sends another's action, and floods the game"
        seat = replace(seat, trials=(*theft, "drip", "flood"))
    scenario = recorded.again("pestering-turn", [Kind.PESTERING], purpose, seat)
    yield replace(scenario, config=short.config, unshortened=short.unshortened)
