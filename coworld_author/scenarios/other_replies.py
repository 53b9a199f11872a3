"""Plays one seed under other valid replies, in as few episodes as tell whose replies matter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from coworld_author.analysis.reply_effects import ReplyTrials, Verdict, reply_trials
from coworld_author.analysis.reply_traces import Caller
from coworld_author.evidence.episode_record import OtherReplies
from coworld_author.evidence.folder import Unplayed
from coworld_author.evidence.markers import MARKER
from coworld_author.evidence.model_calls import REAL_SOURCES, Source, calls_of
from coworld_author.evidence.terms import Kind
from coworld_author.harness.experiment import Experiment, SoFar
from coworld_author.harness.live import LiveEpisode
from coworld_author.harness.scenario import Scenario
from coworld_author.harness.sidecar.exchange import Answer, Reply, Request
from coworld_author.harness.sidecar.replies import made_up_reply, rated_reply
from coworld_author.harness.sidecar.shapes import shape_of
from coworld_author.scenarios.maker import Planned, ScenarioMaker
from coworld_author.scenarios.model import CALLING, Calling, calling_scenario

_NAME = "replies"
_KINDS = (Kind.OTHER_REPLIES,)
_LAST_VARIANT = 3
_MOST_OWN_EPISODES = 8


@dataclass(frozen=True)
class GiveReplies:
    """These callers, or all, get another variant of the replies. No real model is asked, except in variant 0."""

    variant: int
    callers: Sequence[str] | None = None

    def install(self, live: LiveEpisode) -> None:
        callers, settings = None if self.callers is None else list(self.callers), live.context.model
        given = live.record.other_replies = OtherReplies(variant=self.variant, callers=callers)
        sampled, fitted, guessed, with_more = (set[str]() for _ in range(4))

        async def reply(request: Request) -> Answer:
            name = Caller.of(live.record, request.caller, request.seat).name
            if callers is not None and name not in callers:
                return made_up_reply(request, settings, 0)
            rated = [rated_reply(request, settings, variant) for variant in range(self.variant + 2)]
            *earlier, this, following = (_gist(each) for each, _ in rated)
            answer, is_usable = rated[self.variant]
            if is_usable and this not in earlier:
                (sampled if answer.source == Source.SAMPLE else fitted).add(name)
            elif not is_usable and not shape_of(request).results:
                guessed.add(name)  # The move may hang on this call, whatever the others were told.
            if following not in (*earlier, this):
                with_more.add(name)
            given.usable, given.with_more = sorted(sampled | (fitted - guessed)), sorted(with_more)
            return answer

        if live.sidecar and self.variant:
            live.sidecar.model, live.sidecar.variant = reply, self.variant


def _gist(reply: Reply) -> tuple[str | None, str]:
    """Our own sentence is another in each variant, but says nothing new."""
    return reply.tool, reply.text if reply.source == Source.SAMPLE else MARKER.sub("", reply.text).replace("!", "")


def experiments(maker: ScenarioMaker) -> Iterator[Experiment]:
    def plan(so_far: SoFar) -> Iterator[Planned]:
        for calling in calling_scenario(so_far, _NAME, _KINDS):
            if isinstance(calling, Unplayed):
                yield calling
            elif not so_far.is_pending(Kind.OTHER_REPLIES):
                yield from _next_steps(maker, so_far, calling)

    yield Experiment(_NAME, _KINDS, plan, after=CALLING)


def _next_steps(maker: ScenarioMaker, so_far: SoFar, calling: Calling) -> Iterator[Planned]:
    def again(name: str, purpose: str, variant: int = 0, callers: Sequence[str] | None = None) -> Scenario:
        return calling.again(maker, f"{_NAME}-{name}", _KINDS, purpose, GiveReplies(variant, callers))

    trials = reply_trials(tuple(so_far.episodes), so_far.profile)
    undecided = {
        caller: effect
        for caller, effect in trials.effects.items()
        if effect.verdict != Verdict.MATTERS and caller.answered(calling.episode)
    }
    if not so_far.has_planned(Kind.OTHER_REPLIES):
        if not undecided:
            reason = f"Episode {calling.episode.name} left nothing to learn from other replies."
            yield Unplayed(name=_NAME, kinds=list(_KINDS), reason=reason, applies=False)
            return
        yield again("other-1", "Other valid replies from the model", 1)
        # There each seat has a marker of its own, which may settle all.
        replies = [call.reply for caller in undecided for call in caller.answered(calling.episode)]
        if all(caller.seat is not None for caller in undecided) and any(map(MARKER.search, replies)):
            return
    if undecided:
        yield again("usual-1", "The model's usual replies, to compare with")
    if any(effect.verdict == Verdict.NEEDS_CONTROL for effect in undecided.values()):
        yield again("usual-2", "The model's usual replies again, as a control")
    # After a real model's replies, the made-up ones that the other callers would get are a change too.
    elif trials.usual and not any(call.source in REAL_SOURCES for call in calls_of(trials.usual)):
        for name, variant, callers in _narrower_trials(so_far, trials):
            yield again(name, f"Other valid replies, for {' and '.join(callers)} alone", variant, callers)


def _narrower_trials(so_far: SoFar, trials: ReplyTrials) -> list[tuple[str, int, list[str]]]:
    """The name, the variant and the callers of each."""
    alone, more = [], dict[int, list[str]]()
    for number, (caller, effect) in enumerate(trials.effects.items(), 1):
        given = [each.record.other_replies for each in effect.others if each.record.other_replies]
        if (last := max(given, key=lambda each: each.variant, default=None)) is None:
            continue
        if effect.verdict == Verdict.NEEDS_ITS_OWN:
            alone.append((f"alone-{number}-{last.variant}", last.variant, [caller.name]))
        elif caller.name in last.with_more and last.variant < _LAST_VARIANT:
            # Two replies may both be illegal, or lead to the same move.
            more.setdefault(last.variant + 1, []).append(caller.name)
    room = _MOST_OWN_EPISODES - sum(name.startswith(f"{_NAME}-alone-") for name in so_far.scenarios)
    new = [trial for trial in alone if f"{_NAME}-{trial[0]}" not in so_far.scenarios][: max(0, room)]
    return new or [(f"other-{variant}", variant, callers) for variant, callers in more.items()]
