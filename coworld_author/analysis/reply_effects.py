"""Whether play depends on what the model replies, for each caller by its own evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from itertools import takewhile, zip_longest

from coworld_author.analysis.differences import difference
from coworld_author.analysis.episode_diff import EpisodeDiff, Said, Trace, diff_of
from coworld_author.analysis.reply_traces import Caller, caller_of, followed_key, planted_in
from coworld_author.evidence.episode import GLOBAL_FRAMES, Episode
from coworld_author.evidence.model_calls import calls_of
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.profile import GameProfile

_UNDISTURBED = {Kind.MODEL_OFFERED, Kind.LEAGUE, Kind.VARIANT, Kind.OTHER_REPLIES}


class Verdict(Enum):
    MATTERS = auto()
    NO_CHANGE = auto()
    UNTRIED = auto()  # no two finished episodes gave it different replies
    NEEDS_CONTROL = auto()  # play changed, which it may do anyway
    NEEDS_ITS_OWN = auto()  # play changed, but others got other replies too
    NOISY = auto()  # play changes under the same replies


@dataclass(frozen=True)
class Effect:
    verdict: Verdict
    seen: str = ""
    """What shows that replies matter."""
    others: tuple[Episode, ...] = ()
    """The episodes with other replies that the verdict rests on."""


@dataclass(frozen=True)
class _Change:
    place: str
    is_its_own: bool = False
    """Whether no other caller can have caused it."""


class ReplyTrials:
    def __init__(self, episodes: Sequence[Episode], profile: GameProfile) -> None:
        self._profile = profile
        self.episodes = [each for each in episodes if each.record.model_calls and _UNDISTURBED & {*each.record.kinds}]
        finished = [(each, each.record.other_replies) for each in episodes if each.record.ending == Ending.FINISHED]
        usual = [each for each, given in finished if given and not given.variant]
        self.usual, self._controls = next(iter(usual), None), usual[1:]
        self.others = [each for each, given in finished if given and given.variant]
        callers = dict.fromkeys(caller_of(each, call) for each in self.episodes for call in calls_of(each))
        in_order = sorted(callers, key=lambda caller: (caller.player or "", -1 if caller.seat is None else caller.seat))
        self.effects = {caller: self._effect(caller) for caller in in_order}

    def _effect(self, caller: Caller) -> Effect:
        for episode in self.episodes:
            if place := planted_in(caller, episode, self._profile):
                return Effect(Verdict.MATTERS, f"words of a reply turned up in {place}")
        others = [each for each in self.others if self._got_others(caller, each)]
        effects = [self._effect_in(caller, each) for each in others if not _was_played_again(each, others)]
        for verdict in (Verdict.MATTERS, Verdict.NEEDS_CONTROL, Verdict.NEEDS_ITS_OWN, Verdict.NOISY):
            if found := next((effect for effect in effects if effect.verdict == verdict), None):
                return found
        unchanged = tuple(each for effect in effects for each in effect.others)
        return Effect(Verdict.NO_CHANGE if effects else Verdict.UNTRIED, others=unchanged)

    def _got_others(self, caller: Caller, other: Episode) -> bool:
        given = other.record.other_replies
        if not (self.usual and given) or (given.callers is not None and caller.name not in given.callers):
            return False
        pairs = zip(caller.answered(self.usual), caller.answered(other), strict=False)
        return any(mine.reply != theirs.reply for mine, theirs in pairs)

    def _effect_in(self, caller: Caller, other: Episode) -> Effect:
        usual, profile = self.usual, self._profile
        assert usual
        if place := planted_in(caller, other, profile, usual) or planted_in(caller, usual, profile, other):
            return Effect(Verdict.MATTERS, f"words of a reply turned up in {place}")
        if key := followed_key(caller, usual, other):
            return Effect(Verdict.MATTERS, f"its actions took `{key}` from the replies")
        if not (changes := list(_changes(caller, diff_of(usual, other, profile)))):
            return Effect(Verdict.NO_CHANGE, others=(other,))
        if not self._controls:
            return Effect(Verdict.NEEDS_CONTROL, others=(other,))
        control = diff_of(usual, self._controls[0], profile)
        noisy = {change.place for change in _changes(caller, control)}
        changes = [change for change in changes if change.place not in noisy]
        # Where chance moves much, a part that it left alone once, such as a score, may move the next time.
        if not changes or (noisy and (caller.player is not None or control.parted)):
            return Effect(Verdict.NOISY)
        callers = {caller_of(other, call) for call in calls_of(other)}
        was_alone = not any(self._got_others(each, other) for each in callers - {caller})
        if own := next((change for change in changes if was_alone or change.is_its_own), None):
            return Effect(Verdict.MATTERS, f"other replies changed {own.place}, and the same replies did not")
        return Effect(Verdict.NEEDS_ITS_OWN, others=(other,))


@lru_cache(maxsize=2)
def reply_trials(episodes: tuple[Episode, ...], profile: GameProfile) -> ReplyTrials:
    return ReplyTrials(episodes, profile)


def _was_played_again(episode: Episode, others: Sequence[Episode]) -> bool:
    """Whether one caller got the same replies in an episode of its own, which says more."""
    given, rest = episode.record.other_replies, (each.record.other_replies for each in others if each is not episode)
    own = [each.variant for each in rest if each and len(each.callers or ()) == 1]
    return bool(given and len(given.callers or ()) != 1 and given.variant in own)


def _changes(caller: Caller, diff: EpisodeDiff) -> Iterator[_Change]:
    usual = diff.traces[0].episode
    if caller.player is not None:
        yield from filter(None, (_change_of_actions(diff, slot) for slot in caller.slots(usual)))
        return
    places = {
        "the results": diff.results,
        "the frames to seats": diff.frames,
        "the frames on /global": _global_differs(diff),
        "the replay": diff.replay and not caller.could_not_parse(usual),
    }
    yield from (_Change(place) for place, differs in places.items() if differs)


def _differ(diff: EpisodeDiff, mine: Said | None, theirs: Said | None) -> bool:
    now = diff.traces[0].episode.record.began
    return not (mine and theirs) or bool(difference(mine.data, theirs.data, diff.noise, now=now, in_lobby=True))


def _change_of_actions(diff: EpisodeDiff, slot: int) -> _Change | None:
    for actions in zip_longest(*(trace.sent(slot) for trace in diff.traces)):
        if _differ(diff, *actions):
            shown = [_shown_before(trace, slot, action) for trace, action in zip(diff.traces, actions, strict=True)]
            saw_the_same = all(actions) and not any(_differ(diff, *frames) for frames in zip_longest(*shown))
            return _Change(f"the actions of seat {slot}", saw_the_same)
    return None


def _shown_before(trace: Trace, slot: int, action: Said | None) -> Iterator[Said]:
    return takewhile(lambda frame: action is not None and frame.at <= action.at, trace.shown(slot))


def _global_differs(diff: EpisodeDiff) -> bool:
    """A viewer may come late or miss the last frame, so only frames that each episode alone has are compared."""
    seen: list[dict[bytes, Said]] = []
    for trace in diff.traces:
        replied = min((call.ended_at for call in calls_of(trace.episode)), default=0)
        later = (trace.mask(frame.data) for frame in trace.episode.frames(GLOBAL_FRAMES) if frame.at > replied)
        seen.append({data: Said(0, "", 0, data) for data in later})
    alone = [[said for data, said in mine.items() if data not in theirs] for mine, theirs in (seen, seen[::-1])]
    return any(_differ(diff, *frames) for frames in zip(*alone, strict=False))
