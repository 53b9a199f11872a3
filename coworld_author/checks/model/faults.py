"""The game and its players go on when the model misbehaves."""

from collections.abc import Iterable, Iterator, Sequence

from coworld_author.analysis.causes import crash_remedy, ending_exhibits, game_log, player_remedy, seat_log
from coworld_author.analysis.harm import Harm, Symptom, was_seen_through
from coworld_author.analysis.model_fines import is_not_to_blame, lost_turn
from coworld_author.analysis.model_harm import Choking, blamed_slot, dead_seat, harm_of, is_inconclusive
from coworld_author.analysis.model_trials import Trial, Trials, unmet
from coworld_author.checks.model.common import who
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.model_calls import Source, calls_of
from coworld_author.evidence.model_faults import (
    BROKEN_REPLIES,
    FAULT_NAMES,
    OF_TRANSPORT,
    WAITS,
    ModelFault,
    Served,
)
from coworld_author.evidence.terms import Capability, Ending, Kind
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Unchecked, check, fail, warn
from coworld_author.judge.played import Together, choking_on_replies, did_not_finish, episodes_of, once_per_case
from coworld_author.judge.wording import duration, sentences
from coworld_author.report.record import Exhibit, Finding

_FALL_BACK = "Catch every failure of the call, bound the retries, and go on with a scripted fallback."
_PARSE = "Treat a reply as untrusted: when it cannot be read, try again at most a few times, then fall back."
_TIME_LIMIT = "Give each call a time limit inside the turn's, and stop calling a model that keeps missing it."
_REMEDIES = {
    **dict.fromkeys(BROKEN_REPLIES, _PARSE),
    **dict.fromkeys(WAITS, f"{_TIME_LIMIT} Catch the timeout, and drop an answer that comes late."),
    ModelFault.SPENT: "On `spend_limit`, play scripted for the rest of the episode: waiting restores nothing.",
    ModelFault.MULTI_BYTE: "Shorten the model's text by characters, never by bytes, and write it as UTF-8.",
    ModelFault.MARKUP: "Write the model's text with a JSON library, which escapes its quotes and backslashes.",
    ModelFault.LONG: "Shorten the model's text before you use it or pass it on.",
}
_QUOTED = 400


@once_per_case
def trials_of(case: Case) -> Trials:
    return Trials(episodes_of(case, Kind.OUTAGE, Kind.MODEL_FAULT)[0], case.manifest, case.profile)


@once_per_case
def sound_episodes(case: Case) -> list[Episode]:
    """Those in which the model was called and behaved."""
    control = trials_of(case).control
    played = episodes_of(case, Kind.MODEL_OFFERED, Kind.LEAGUE, Kind.VARIANT)[0]
    found = [control.episode, *played] if control else played
    return [each for each in found if each.record.model_calls and each.record.ending == Ending.FINISHED]


def named(faults: Iterable[ModelFault], word: str = "and") -> str:
    *others, last = (FAULT_NAMES[fault] for fault in dict.fromkeys(faults))
    return f"{', '.join(others)} {word} {last}" if others else last


def is_wrongly_blamed(trial: Trial) -> bool:
    slot = blamed_slot(trial.episode)
    return slot is not None and is_not_to_blame(trial, slot)


def is_allowed(trial: Trial) -> bool:
    """The platform lets a game declare the episode inconclusive, or fail a seat for what was done in its name."""
    served, slot = trial.record.served, blamed_slot(trial.episode)
    if is_inconclusive(trial.episode):
        return any(each.fault in OF_TRANSPORT for each in served)
    return slot is not None and not is_wrongly_blamed(trial) and all(each.caller is None for each in served)


def _unconfirmed(case: Case, harm: Harm) -> Unchecked | None:
    """Why the model's fault may not be what did it."""
    control = trials_of(case).control
    if control is None or not (control.harm or was_seen_through(control.episode)):
        return Unchecked(f"With a faulty model {harm.clause}, but no control was seen to end; raise --budget-seconds.")
    if control.harm and (control.harm.cause == harm.cause or control.episode.record.ending != Ending.FINISHED):
        return harmed_anyway(control.episode, control.harm)
    return None


def harmed_anyway(control: Episode, harm: Harm) -> Unchecked:
    return Unchecked(f"With sound replies too, {harm.clause} (episode {control.name}).")


@check(
    "model.faults",
    "The episode ends well when the model misbehaves",
    why="A hosted model fails, hangs, runs out of budget, and writes replies that are empty, cut off or far too long.",
    fix=_FALL_BACK,
    on=Together(Kind.MODEL_FAULT, Kind.OUTAGE),
    capabilities={Capability.RELAY},
)
def faults(case: Case) -> Iterator[Outcome]:
    if choking := choking_on_replies(case):
        yield _choked(choking)
        return
    episodes, gaps = episodes_of(case, Kind.MODEL_FAULT)
    yield from gaps
    if not episodes:
        return
    trials = trials_of(case)
    for alike in trials.by_cause():
        yield from _harm_done(case, alike)
    own = [trial for trial in trials.faulty if not trial.is_outage]
    unharmed = [trial for trial in own if not trial.harm]
    for trial in unharmed:
        yield from _undecided(case, trial)
    yield from _lost_turns(case, [trial for trial in trials.faulty if not trial.harm])
    planned = list(dict.fromkeys(fault for trial in own for fault in trial.record.planned))
    if missed := unmet(planned, [trial.episode for trial in own]):
        yield Unchecked(
            f"Too few calls were made for every caller to meet {named(missed, 'or')}; lengthen the fixture."
        )
    finished = [trial for trial in unharmed if trial.episode.record.ending == Ending.FINISHED]
    harmful = {fault for trial in own if trial.harm for fault in trial.record.faults}
    if met := [fault for trial in finished for fault in trial.record.faults if fault not in harmful]:
        yield Seen(f"It ended with valid results after {named(met)}.")


def _choked(choking: Choking) -> Finding:
    episode, call, control = choking.witness, choking.call, choking.control
    assert control
    is_made_up = call.source in (Source.PLAIN, Source.SCHEMA)
    reply = "our made-up reply" if is_made_up else "a sample reply" if call.source == Source.SAMPLE else "a real reply"
    samples = "To rehearse with replies that it can parse, give it a [[model.sample]] in the settings."
    finding = fail(
        f"When {_whose_call(episode, call.caller)} to the model got {reply}, {choking.harm.clause}. "
        f"With no model to call, episode {control.name} finished.",
        sentences(_crash_remedy(episode), _PARSE, samples if is_made_up else ""),
        episode=episode.name,
        slot=call.caller,
        exhibits=[Exhibit(label="The reply", text=call.reply[:_QUOTED]), *_logs(episode)],
    )
    is_declared = choking.harm.symptom == Symptom.BLAME and call.seat is not None
    return finding.as_warning() if is_declared or _has_no_hosted_model(episode, [call.caller]) else finding


def _whose_call(episode: Episode, caller: int | None) -> str:
    return "the game's call" if caller is None else f"the call of player {episode.record.seats[caller].player}"


def _has_no_hosted_model(episode: Episode, callers: Iterable[int | None]) -> bool:
    """Such a player meets the fault only once someone uploads it with --use-llm."""
    return all(caller is not None and not episode.record.seats[caller].model_enabled for caller in callers)


def _harm_done(case: Case, alike: Sequence[Trial]) -> Iterator[Outcome]:
    if any(map(is_allowed, alike)):
        yield Seen("The game ended an episode with a failure declaration, as the platform allows.")
    if any(map(is_wrongly_blamed, alike)):
        yield Blocked("model.blame")
    alike = [trial for trial in alike if not is_allowed(trial) and not is_wrongly_blamed(trial)]
    if any(trial.is_outage for trial in alike):
        yield Blocked("contract.model-outage")
    elif alike and alike[0].harm:
        yield _unconfirmed(case, alike[0].harm) or _finding(case, alike, alike[0].harm)


def _finding(case: Case, alike: Sequence[Trial], harm: Harm) -> Finding:
    first, episode = alike[0], alike[0].episode
    served, faults, seat = first.record.served, first.record.faults, dead_seat(episode)
    alone = [trial.record.faults[0] for trial in alike if len(trial.record.faults) == 1]
    others = [fault for fault in alone if fault not in faults]
    met_by = [each.caller for each in served]
    if seat and seat.slot in met_by:
        met_by = [seat.slot]
    caller = None if None in met_by else met_by[-1]
    finding = fail(
        f"When {_whose_call(episode, caller)} to the model got {named(faults)}, {harm.clause}."
        + (f" The same came of {named(others)}." if others else ""),
        sentences(_crash_remedy(episode), _REMEDIES.get(faults[-1], _FALL_BACK)),
        episode=episode.name,
        slot=seat.slot if seat else caller,
        exhibits=[Exhibit(label="What went wrong", text=harm.figures), *_last_reply(episode), *_logs(episode)],
    )
    only_a_player = caller is not None and (seat or harm.symptom == Symptom.BLAME)
    # No single fault did it again, and load can stall an episode once.
    may_be_load = not alone and harm.is_of_time
    is_mild = may_be_load or is_inconclusive(episode) or (only_a_player and _has_no_hosted_model(episode, met_by))
    # What looks like damage may be part of the game's own format, which replay.intact has then reported.
    is_usual = any(
        (usual := harm_of(each, case.manifest, case.profile)) and usual == harm for each in sound_episodes(case)
    )
    return finding.as_warning() if is_mild or is_usual else finding


def _crash_remedy(episode: Episode) -> str:
    return player_remedy(episode, seat) if (seat := dead_seat(episode)) else crash_remedy(episode)


def _last_reply(episode: Episode) -> list[Exhibit]:
    spoiled = [call for call in calls_of(episode) if call.fault and call.status == 200]
    return [Exhibit(label="The last reply", text=call.reply[:_QUOTED]) for call in spoiled[-1:]]


def _logs(episode: Episode) -> list[Exhibit]:
    if seat := dead_seat(episode):
        return [seat_log(episode, seat.slot)]
    return [] if episode.record.ending == Ending.FINISHED else ending_exhibits(episode)


def _undecided(case: Case, trial: Trial) -> Iterator[Outcome]:
    """What an episode with no harm leaves in doubt."""
    episode = trial.episode
    unanswered = [each for each in trial.record.served if each.fault == ModelFault.NO_ANSWER]
    if waiting := [each for each in unanswered if each.end == "outwaited" and each.meanwhile != "play"]:
        yield _still_waiting(case, episode, waiting[0])
    elif episode.record.ending != Ending.FINISHED:
        yield did_not_finish(episode)
    else:
        yield from (_gave_up(case, episode, each) for each in unanswered if each.end == "hung-up")


def _still_waiting(case: Case, episode: Episode, served: Served) -> Outcome:
    waited = f"{who(episode, served.caller)} still waited for a silent model after {served.seconds:.0f} s"
    longer = "If it gives up later than that, raise --timeout-seconds to see it."
    if served.meanwhile == "frames":
        return Unchecked(f"{waited}. The game sent new frames, but no seat moved. {longer}")
    limit = duration(case.manifest.episode_timeout_seconds)
    return warn(
        f"{waited}, and the episode stood still. With no time limit, one such call costs the episode its {limit}.",
        f"{_TIME_LIMIT} {longer}",
        episode=episode.name,
        slot=served.caller,
        exhibits=[game_log(episode) if served.caller is None else seat_log(episode, served.caller)],
    )


def _gave_up(case: Case, episode: Episode, served: Served) -> Outcome:
    gave_up = f"{who(episode, served.caller)} gives up on a call after {served.seconds:.0f} s"
    calls_on = any(call.caller is None and call.at > served.at + served.seconds / 2 for call in calls_of(episode))
    waits = max((_calls_in_a_row(each) for each in sound_episodes(case)), default=0)
    limit = case.manifest.episode_timeout_seconds
    if served.caller is not None or served.meanwhile != "nothing" or not calls_on or waits * served.seconds <= limit:
        return Seen(f"{gave_up}.")
    return warn(
        f"{gave_up}, and stands still until then. If the model stays silent, an episode's {waits} calls in a row "
        f"would take {duration(waits * served.seconds)}, past the hosted limit of {duration(limit)}.",
        f"{_TIME_LIMIT} Waive this if the game already ends itself in time.",
        episode=episode.name,
    )


def _calls_in_a_row(episode: Episode) -> int:
    """The game's calls that began once all earlier ones had ended."""
    count, busy_until = 0, 0.0
    for call in calls_of(episode):
        if call.caller is None:
            count, busy_until = count + (call.at >= busy_until), max(busy_until, call.ended_at)
    return count


def _lost_turns(case: Case, trials: Sequence[Trial]) -> Iterator[Finding]:
    blamed = set[str]()
    for trial in trials:
        served = lost_turn(trial, sound_episodes(case), case.profile)
        if served and served.caller is not None and (player := who(trial.episode, served.caller)) not in blamed:
            blamed.add(player)
            yield warn(
                f"{player} made no move after its call to the model got {FAULT_NAMES[served.fault]}.",
                "Send a scripted move whenever the model gives none.",
                episode=trial.episode.name,
                slot=served.caller,
                exhibits=[seat_log(trial.episode, served.caller)],
            )
