"""Whether the model's replies, and not the game or its players, may explain what an episode shows."""

from collections import Counter

from coworld_author.analysis.episode_diff import EpisodeDiff
from coworld_author.analysis.model_logs import model_calls
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.model_calls import REAL_SOURCES, ModelCall, Source, calls_of


def heard_otherwise(diff: EpisodeDiff) -> bool:
    """Whether the game got other replies in the two episodes, for a reason that is no part of its seed.

    A reply that we make up follows from the request alone, so only a real model, a limit or a timeout is such a reason.
    """
    if any(model_calls(trace.episode, diff.profile).answered for trace in diff.traces):
        return True  # Hosted, where only the sidecar's log is seen.
    sides = [[call for call in calls_of(trace.episode) if call.caller is None] for trace in diff.traces]
    if not any(call.source in REAL_SOURCES or call.status in (None, 429) for calls in sides for call in calls):
        return False
    return _heard(sides[0]) != _heard(sides[1])


def _heard(calls: list[ModelCall]) -> Counter[tuple[int | None, int | None, str]]:
    return Counter((call.seat, call.status, call.reply if call.was_answered else "") for call in calls)


def was_advised(episode: Episode, slot: int) -> bool:
    """Whether a model replied to this seat's player, or to the game on its behalf."""
    return any(call.seat == slot and call.was_answered for call in calls_of(episode))


def has_made_up_moves(episode: Episode) -> bool:
    """Whether it was played, or judged, by replies that fit their form and were chosen without skill."""
    return any(
        call.source == Source.SCHEMA or (call.source in (Source.SAMPLE, Source.RECORDING) and call.seat is not None)
        for call in calls_of(episode)
    )
