"""Whether what the model says reaches the game."""

from collections.abc import Iterator, Sequence

from coworld_author.analysis.reply_effects import Effect, ReplyTrials, Verdict, reply_trials
from coworld_author.analysis.reply_traces import Caller
from coworld_author.checks.model.common import NOTHING_CALLED
from coworld_author.evidence.model_calls import REAL_SOURCES, ModelCall, Source
from coworld_author.evidence.terms import Capability, Ending, Kind
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Skip, Unchecked, check, warn
from coworld_author.judge.model_use import check_that_explains
from coworld_author.judge.played import Together, did_not_finish, episodes_of
from coworld_author.manifest.settings import SETTINGS_NAME
from coworld_author.manifest.text import counted, shortened
from coworld_author.report.record import Exhibit

_SHOWN = 300
_MOST_SHOWN = 4
_GIVE_SAMPLES = (
    f"Add `[[model.sample]]` to {SETTINGS_NAME}, with `replies = [...]`: two or more that lead to different legal "
    'moves, each a string or a table such as {move = "left"}. With `when = "TEXT"` it answers only prompts that '
    "hold that text. Or certify with --model URL."
)


@check(
    "model.replies",
    "The model's reply matters",
    why="A program that cannot read its model's reply usually falls back to a script, with no error, for a whole "
    "league. To find out, one seed is played again with other valid replies, for each caller.",
    fix="Follow one reply from the response's body to the move, and log each fallback with its cause.",
    on=Together(Kind.OTHER_REPLIES),
    requires=["contract.starts"],
    capabilities={Capability.RELAY},
    compares=True,
)
def replies(case: Case) -> Iterator[Outcome]:
    played, gaps = episodes_of(case, Kind.OTHER_REPLIES)
    trials = reply_trials(tuple(case.episodes), case.profile)
    if not trials.effects:
        yield from gaps or [NOTHING_CALLED]
        return
    missing = [gap for gap in gaps if not isinstance(gap, Skip)]
    missing += [did_not_finish(episode) for episode in played if episode.record.ending != Ending.FINISHED]
    # The game runs the same code for each seat, so seats that fared alike share one outcome.
    alike: dict[object, list[Caller]] = {}
    extra = _extra_seats(trials)
    for caller, effect in trials.effects.items():
        if caller in extra:
            continue
        key = (effect.verdict, _is_scripted(trials, caller, effect), bool(_answered(trials, caller)))
        alike.setdefault(caller if caller.seat is None else key, []).append(caller)
    seen = []
    for callers in alike.values():
        who, effect = _named(callers), trials.effects[callers[0]]
        if effect.verdict == Verdict.MATTERS:
            seen.append(f"{who}: {effect.seen}.")
        elif _is_scripted(trials, callers[0], effect):
            yield _warning(trials, callers, effect)
        elif not _answered(trials, callers[0]):
            no_reply = Unchecked(f"{who} got no reply, since each of its calls was refused or given up.")
            yield Blocked(cause) if (cause := check_that_explains(case, callers[0].player)) else no_reply
        elif missing and effect.verdict not in (Verdict.NO_CHANGE, Verdict.NOISY):
            yield from missing
        else:
            yield Unchecked(_why_undecided(case, trials, callers, effect))
    if seen and extra:
        seen.append(f"{_named(extra)} was not tried, since only a larger variant has those seats.")
    if seen:
        yield Seen(" ".join(seen))


def _extra_seats(trials: ReplyTrials) -> list[Caller]:
    """Those that only a larger variant has. The seats that were tried stand for them."""
    tried = trials.others or [each for each in trials.episodes if Kind.MODEL_OFFERED in each.record.kinds]
    size = max((len(each.record.seats) for each in tried), default=0)
    seats = {caller.seat: caller for caller in trials.effects if caller.seat is not None}
    if not any(seat < size and trials.effects[caller].verdict != Verdict.UNTRIED for seat, caller in seats.items()):
        return []
    return [
        caller
        for seat, caller in seats.items()
        if seat >= size and trials.effects[caller].verdict == Verdict.UNTRIED and _answered(trials, caller)
    ]


def _named(callers: Sequence[Caller]) -> str:
    first = callers[0]
    if first.player is not None:
        return f"Player {first.player}"
    seats = ", ".join(str(caller.seat) for caller in callers)
    return "The game" if first.seat is None else f"The game (for seat{'s' * (len(callers) > 1)} {seats})"


def _answered(trials: ReplyTrials, caller: Caller) -> list[ModelCall]:
    return [call for episode in trials.episodes for call in caller.answered(episode)]


def _is_scripted(trials: ReplyTrials, caller: Caller, effect: Effect) -> bool:
    """Whether nothing changed, although it had replies that it should have been able to use."""
    if effect.verdict != Verdict.NO_CHANGE or trials.usual is None:
        return False
    given = [each.record.other_replies for each in effect.others]
    was_real = any(call.source in REAL_SOURCES for call in caller.answered(trials.usual))
    return was_real or any(each and caller.name in each.usable for each in given)


def _warning(trials: ReplyTrials, callers: Sequence[Caller], effect: Effect) -> Outcome:
    caller, usual = callers[0], trials.usual
    assert usual
    firsts = [(each.name, caller.answered(each)) for each in (usual, *effect.others)]
    sources = {call.source for _, calls in firsts for call in calls}
    if sources & REAL_SOURCES:
        given, doubt = "a real model's replies and made-up ones", "that model gave no legal move"
    elif Source.SAMPLE in sources:
        given, doubt = "your sample replies", "no sample is a legal move"
    else:
        given, doubt = "replies that fit its request", "none of them was a legal move"
    same = "sent the same actions" if caller.player else "gave the same frames, replay and results"
    return warn(
        f"{_named(callers)} {same} in {counted(len(firsts), 'episode')} that differed in {given}. It is playing its "
        f"script, unless {doubt}.",
        episode=effect.others[0].name,
        slot=min(caller.slots(usual), default=caller.seat) if len(callers) == 1 else None,
        exhibits=[
            Exhibit(label=f"First reply in {name}", text=shortened(calls[0].reply, _SHOWN))
            for name, calls in firsts[:_MOST_SHOWN]
        ],
    )


def _why_undecided(case: Case, trials: ReplyTrials, callers: Sequence[Caller], effect: Effect) -> str:
    who, caller = _named(callers), callers[0]
    if effect.verdict == Verdict.NOISY:
        return (
            f"{who} plays differently even under one seed and the same replies, and no words of a reply turned up in "
            "play. Seed the game and its baselines, or give `[[model.sample]]` replies with a sentence that play shows."
        )
    if effect.verdict in (Verdict.NEEDS_CONTROL, Verdict.NEEDS_ITS_OWN):
        return f"{who} got other replies and play changed, but no episode shows that its own replies were the cause."
    calls = caller.answered(trials.usual) if trials.usual else []
    if not calls:
        where = next(episode.name for episode in trials.episodes if caller.answered(episode))
        return f"{who} called the model in {where}, but in no episode that was played under other replies."
    sources = {call.source for call in calls}
    if sources == {Source.SAMPLE}:
        return f"{who} always got the same sample. Add to its `replies` a second one that leads to another move."
    if Source.PLAIN in sources:
        unmatched = ", since no `[[model.sample]]` fitted its call" if case.settings.model.sample else ""
        return f"{who} got plain text{unmatched}. That changed nothing, but it may need another form. {_GIVE_SAMPLES}"
    return (
        f"{who} got replies that fit its schema and changed nothing, but the schema does not list two whole moves. "
        f"{_GIVE_SAMPLES}"
    )
