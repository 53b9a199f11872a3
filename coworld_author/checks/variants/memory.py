"""The memory that a long variant holds, and would come to hold."""

from collections.abc import Iterator

from coworld_author.analysis.causes import size_text
from coworld_author.analysis.memory import steady_growth
from coworld_author.analysis.pace import playing_time
from coworld_author.checks.variants.unfinished import length_of, was_measured
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.memory import memory_samples
from coworld_author.evidence.terms import Capability, Ending, Kind
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Skip, Unchecked, check, warn
from coworld_author.judge.played import Episodes, did_not_finish
from coworld_author.judge.wording import duration
from coworld_author.manifest.runnables import memory_bytes
from coworld_author.report.record import Exhibit

_MARGIN = 1.25
_HOSTED_MEMORY = 24 * 2**30
# A cache may fill for a while and then stop, so growth is carried no further than this many times what was seen.
_FURTHEST = 20
_SAMPLES_SHOWN = 8


@check(
    "variants.memory",
    "The game's memory stays within its limit to the end of a long variant",
    why="Hosted, a game is killed at its declared memory limit, or else at 24 GiB. A fixture ends before a leak shows.",
    fix="Free what each turn leaves behind, or write it to a file. Otherwise raise `resources.limits.memory`.",
    on=Episodes(Kind.VARIANT, beside=[Kind.ORDINARY]),
)
def memory(case: Case, episode: Episode) -> Iterator[Outcome]:
    record, samples = episode.record, memory_samples(episode)
    if record.game.out_of_memory:
        yield Blocked("contract.memory")
    elif not was_measured(episode):
        yield Skip("Only the first variant and the longest are measured, once their seats have joined.")
    elif not samples and record.ending == Ending.FINISHED and playing_time(episode) < 2:
        yield Skip("The variant ends too soon for its memory to be measured.")
    elif not samples:
        yield Unchecked("The runtime gave no figure for the game's memory.")
    else:
        yield _against_the_limit(case, episode, samples)


def _declared_limit(case: Case) -> int | None:
    resources = case.manifest.game.runnable.resources
    try:
        return (
            memory_bytes(resources.limits.memory)
            if resources and resources.limits and resources.limits.memory
            else None
        )
    except ValueError:
        return None


def _against_the_limit(case: Case, episode: Episode, samples: list[tuple[float, int]]) -> Outcome:
    record, declared, peak = episode.record, _declared_limit(case), max(size for _, size in samples)
    limit = declared or _HOSTED_MEMORY
    whose = f"its declared limit of {size_text(limit)}" if declared else f"the hosted limit of {size_text(limit)}"
    held = f"In variant {record.variant} the game held up to {size_text(peak)}"

    def warning(message: str) -> Outcome:
        rows = (f"{at:7.1f} s  {size_text(size)}" for at, size in samples[:: max(1, len(samples) // _SAMPLES_SHOWN)])
        place = case.source.locate("game", "runnable", "resources", "limits", "memory")
        return warn(
            message, location=place, episode=episode.name, exhibits=[Exhibit(label="Memory", text="\n".join(rows))]
        )

    if peak > _MARGIN * limit and case.lacks(Capability.MEMORY_LIMITS):
        return warning(f"{held} as a local process, which is past {whose}.")
    if record.ending == Ending.FINISHED:
        return Seen(f"{held}, against {whose}.")
    if record.ending not in (Ending.OPENED, Ending.OUT_OF_TIME):
        return did_not_finish(episode)
    growth, length, played = steady_growth(samples), length_of(case, episode), playing_time(episode)
    if growth is None:
        return Unchecked(f"{held} and showed no steady growth, but was not played to its end; raise --budget-seconds.")
    grows = f"In variant {record.variant} the game's memory grows by {size_text(60 * growth.per_second)} a minute"
    reached = played + max(0, limit - growth.size) / growth.per_second
    ends = min(length.seconds, case.manifest.episode_timeout_seconds) if length else 0
    if length and _MARGIN * reached < ends and reached < _FURTHEST * played:
        return warning(
            f"{grows}. It would reach {whose} after about {duration(reached)}, and {length.key} = "
            f"{length.count:.0f} takes at least {duration(length.seconds)}."
        )
    return Unchecked(f"{grows}, and it was not played to its end; raise --budget-seconds.")
