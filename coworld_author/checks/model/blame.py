"""No seat pays for a call that the game made."""

from collections.abc import Iterator, Sequence

from coworld_author.analysis.causes import declaration_exhibit, game_log
from coworld_author.analysis.model_fines import Fine, fines
from coworld_author.analysis.model_harm import blamed_slot
from coworld_author.analysis.model_trials import Trial
from coworld_author.checks.model.faults import (
    harmed_anyway,
    is_allowed,
    is_wrongly_blamed,
    named,
    sound_episodes,
    trials_of,
)
from coworld_author.evidence.model_faults import OF_TRANSPORT, WAITS
from coworld_author.evidence.terms import Capability, Ending, Kind
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Skip, Unchecked, check, fail, warn
from coworld_author.judge.played import Together, choking_on_replies, did_not_finish, episodes_of
from coworld_author.report.record import Exhibit, Finding

_CLOCK = "Start a seat's deadline only once the model has answered or been given up on."


@check(
    "model.blame",
    "No seat is blamed when the game's own call fails",
    why="A league counts a blamed, struck or timed-out seat against its entrant, who had no part in the failure.",
    fix="When the game's own call fails, fall back and leave the seats as they were. If the episode cannot go on, "
    'declare it with `"kind": "episode_inconclusive"`.',
    on=Together(Kind.MODEL_FAULT, Kind.OUTAGE),
    capabilities={Capability.RELAY},
    compares=True,
)
def blame(case: Case) -> Iterator[Outcome]:
    if choking_on_replies(case):
        yield Blocked("model.faults")
        return
    episodes, gaps = episodes_of(case, Kind.MODEL_FAULT)
    trials = trials_of(case).faulty if episodes or episodes_of(case, Kind.OUTAGE)[0] else []
    own = [trial for trial in trials if any(each.caller is None for each in trial.record.served)]
    if not own:
        only_players = any(trial.record.served for trial in trials)
        yield from gaps or [Skip("Only players call the model.") if only_players else Unchecked("No call met a fault.")]
        return
    yield from gaps
    if blamed := list(filter(is_wrongly_blamed, own)):
        yield _declared(case, blamed)
    elif fine := next(fines(trials_of(case), sound_episodes(case), case.profile), None):
        yield _fined(fine)
    for trial in own:
        if is_allowed(trial) or (trial.episode.record.ending == Ending.FINISHED and not trial.harm):
            yield Seen()
        elif trial.harm and trial not in blamed:
            yield Blocked("contract.model-outage" if _shares_the_outages_harm(case, trial) else "model.faults")
        elif not trial.harm and trial.episode.record.ending != Ending.OPENED:
            yield did_not_finish(trial.episode)


def _shares_the_outages_harm(case: Case, trial: Trial) -> bool:
    return any(trial in alike and any(each.is_outage for each in alike) for alike in trials_of(case).by_cause())


def _declared(case: Case, blamed: Sequence[Trial]) -> Outcome:
    control = trials_of(case).control
    if control and control.harm:
        return harmed_anyway(control.episode, control.harm)
    first = min(blamed, key=lambda trial: (trial.record.faults[0] not in OF_TRANSPORT, len(trial.record.faults)))
    episode, faults = first.episode, first.record.faults
    slot = blamed_slot(episode)
    finding = fail(
        f"When the game's own call to the model got {named(faults)}, it declared that seat {slot} had failed.",
        _CLOCK if faults[0] in WAITS else "",
        episode=episode.name,
        slot=slot,
        exhibits=[declaration_exhibit(episode), game_log(episode)],
    )
    if faults[0] not in OF_TRANSPORT:
        finding.remedy = "Fall back instead. If the call is made for that seat, say so with X-Coworld-Player-Slot."
        return finding.as_warning()
    return finding


def _fined(fine: Fine) -> Finding:
    faults = fine.trial.record.faults
    return warn(
        f"When its own call to the model got {named(faults)}, the game {fine.clause}.",
        _CLOCK if faults[0] in WAITS else "",
        episode=fine.trial.episode.name,
        slot=fine.slot,
        exhibits=[Exhibit(label=f"Seat {fine.slot}", text=fine.figures), game_log(fine.trial.episode)],
    )
