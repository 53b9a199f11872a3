"""Who called the model over a batch of episodes, and where the replies came from."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from coworld_author.errors import DamagedEvidenceError
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.model_calls import ModelCall, Source, calls_of
from coworld_author.manifest.text import counted
from coworld_author.report.record import ModelCaller, ModelUse, Report
from coworld_author.report.terminal import table_lines
from coworld_author.report.untrusted import one_line

_HEADINGS = ("Model calls", "calls", "refused", "unanswered", "real", "recorded", "made up", "median s", "slowest s")


def model_callers(episodes: Iterable[Episode]) -> list[ModelCaller]:
    """Empty if nobody called. Otherwise a player that never did is listed too, since it may be playing its script."""
    calls: defaultdict[str | None, list[ModelCall]] = defaultdict(list)
    for episode in episodes:
        players = {seat.slot: seat.player for seat in episode.record.seats}
        for seat in episode.record.seats:
            if seat.program:
                calls.setdefault(seat.player, [])
        try:
            for call in calls_of(episode):
                calls[None if call.caller is None else players.get(call.caller)].append(call)
        except DamagedEvidenceError:  # The checks that read the calls report it.
            return []
    names = sorted(calls, key=lambda name: (name is None, name or "")) if any(calls.values()) else []
    return [_caller(name, calls[name]) for name in names]


def _caller(player: str | None, calls: list[ModelCall]) -> ModelCaller:
    real = [call.seconds for call in calls if call.source == Source.ENDPOINT]
    recorded = sum(call.source == Source.RECORDING for call in calls)
    refused = [call for call in calls if call.status not in (None, 200)]
    return ModelCaller(
        player=player,
        calls=len(calls),
        refusals=dict(Counter(str(call.broke or call.category or call.status) for call in refused)),
        unanswered=sum(call.status is None for call in calls),
        real=len(real),
        recorded=recorded,
        made_up=sum(call.status == 200 for call in calls) - len(real) - recorded,
        median_seconds=round(statistics.median(real), 3) if real else None,
        slowest_seconds=round(max(real), 3) if real else None,
    )


def caller_lines(callers: list[ModelCaller]) -> Iterator[str]:
    if not callers:
        return
    yield from table_lines([[_HEADINGS, *map(_cells, callers)]])
    for caller in callers:
        if caller.refusals:
            reasons = ", ".join(f"{count} {reason}" for reason, count in caller.refusals.items())
            yield one_line(f"Refused for {_name(caller)}: {reasons}.")
    if any(caller.unanswered for caller in callers):
        yield "Unanswered: the caller gave up, or the episode ended, before the reply came."
    if any(caller.real for caller in callers):
        yield "The seconds are those of the real replies alone."
    else:
        yield "No real model answered, so no latency was measured."


def _name(caller: ModelCaller) -> str:
    return "(the game)" if caller.player is None else one_line(caller.player)


def _cells(caller: ModelCaller) -> tuple[str, ...]:
    refused = sum(caller.refusals.values())
    counts = (caller.calls, refused, caller.unanswered, caller.real, caller.recorded, caller.made_up)
    seconds = ("-" if value is None else f"{value:.2f}" for value in (caller.median_seconds, caller.slowest_seconds))
    return (_name(caller), *map(str, counts), *seconds)


def use_sentences(use: ModelUse | None) -> Iterator[str]:
    if use is None:
        return
    if use.endpoint:
        models = f" ({', '.join(use.models)})" if use.models else ""
        shared = f"; {use.shared} more shared their replies" if use.shared else ""
        kept = f" The replies are recorded in {use.recording}." if use.models else ""
        yield one_line(f"Sent {counted(use.sent, 'call')} to {use.endpoint}{models}{shared}.{kept}")
    if total := use.exact + use.nearest + use.made_up:
        calls = counted(total, "other call" if use.endpoint else "call")
        rest = f", and {use.made_up} got a sample or a made-up reply" if use.made_up else ""
        matches = f"{use.exact} matched exactly, {use.nearest} got the reply to a similar request{rest}"
        yield one_line(f"Played from the recording {use.recording}: of {calls}, {matches}.")


def model_lines(report: Report) -> Iterator[str]:
    yield from caller_lines(report.model_callers)
    yield from use_sentences(report.model_use)
