"""What a seat's wrong moves do to an episode, and to the scores."""

import shlex
from collections.abc import Iterator
from functools import partial

from coworld_author.analysis.causes import crash_remedy, ending_exhibits
from coworld_author.analysis.harm import (
    Examiner,
    Failure,
    Harm,
    Symptom,
    is_saved_case,
    left_its_script,
    was_seen_through,
)
from coworld_author.evidence.episode import RESULTS, Episode
from coworld_author.evidence.terms import Capability, Ending, Kind
from coworld_author.evidence.wrong_moves import TIMINGS, MovesRecord, SentChange
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Skip, Unchecked, check, fail, warn
from coworld_author.judge.played import (
    SLOW_PLAYERS,
    Together,
    did_not_finish,
    episodes_of,
    once_per_case,
    unless_game_hosted,
)
from coworld_author.judge.wording import file_exhibit, sentences
from coworld_author.manifest.text import counted
from coworld_author.report.record import Exhibit

_VALIDATE = "Check each field's type and range before using it, and treat an action that fails as no action."
_ONE_A_TURN = "Take one action a turn from a seat, only on its turn, and drop the rest cheaply."
_MESSAGES_SHOWN = 6
_OWNERS = {
    Kind.ORDINARY: "contract.finishes",
    Kind.SILENT: "seats.silent",
    Kind.DROPPED: "seats.dropped",
    Kind.MALFORMED: "seats.malformed",
    Kind.RECONNECT: "seats.reconnect",
}

_wrong_move_check = partial(
    check,
    fix=_VALIDATE,
    on=Together(Kind.ORDINARY, Kind.SILENT, Kind.WRONG_MOVES, Kind.SHRINKING),
    requires=["contract.starts"],
    capabilities={Capability.RELAY},
    unless=unless_game_hosted,
    compares=True,
)


@once_per_case
def examiner_of(case: Case) -> Examiner:
    return Examiner(episodes_of(case)[0], case.manifest, case.profile)


def blocked_by(shared: Kind, harm: Harm) -> Blocked:
    """The check that reports this harm in the plainer episode."""
    if harm.symptom == Symptom.RESULTS:
        return Blocked("results.schema" if harm.figures else "results.scores")
    return Blocked(_OWNERS[shared])


@_wrong_move_check(
    "seats.wrong-moves",
    "The game survives actions that look right and are not",
    why="League players send well-formed actions with a value out of range, of another type, twice or out of turn. "
    "One that crashes or holds up the game costs every seat the episode.",
)
def wrong_moves(case: Case) -> Iterator[Outcome]:
    episodes, gaps = episodes_of(case, Kind.WRONG_MOVES)
    yield from gaps
    if not episodes:
        return
    examiner, episodes = examiner_of(case), [episode for episode in episodes if not left_its_script(episode)]
    for failure in examiner.failures():
        if failure.harm.symptom != Symptom.SCORE:
            yield _verdict(case, examiner, failure)
    for episode in episodes:
        if episode.record.missed_the_window:
            yield SLOW_PLAYERS
        elif not was_seen_through(episode) or episode not in examiner.records:
            yield did_not_finish(episode)
        elif not examiner.records[episode].sent and (harm := examiner.harm(episode)) and not harm.figures:
            shared = examiner.shared_with(harm)
            yield blocked_by(shared, harm) if shared else did_not_finish(episode)
    yield _coverage([examiner.records[episode] for episode in episodes if episode in examiner.records])


def _coverage(records: list[MovesRecord]) -> Outcome:
    sent, planned = [each for record in records for each in record.sent], sum(record.planned for record in records)
    if not sent:
        return Unchecked("The episodes ended before a changed action could be sent; lengthen the fixture.")
    note = f"Sent {counted(len(sent), 'wrong move')} in {counted(len(records), 'episode')}."
    if behind := sum(not each.led for each in sent):
        note += f" {behind} followed another on the same turn, where a game that takes one answer does not look."
    if planned > len(sent):
        note += f" {planned - len(sent)} more found no turn, or no open seat, and were not sent."
    if behind or planned > len(sent):
        note += " A longer fixture, or --explore, tries more of them alone."
    return Seen(note)


def _verdict(case: Case, examiner: Examiner, failure: Failure) -> Outcome:
    harm, control = failure.harm, failure.control
    if shared := examiner.shared_with(harm, rejoined=failure.record.rejoins > 0):
        return blocked_by(shared, harm)
    if control and examiner.shows(control, harm):
        return Unchecked(f"In episode {failure.origin.name}, {harm.clause}; but so it was without the wrong moves.")
    is_certain = examiner.is_confirmed(failure) or is_saved_case(failure.origin)
    is_alone = not (failure.origin.record.crowded or failure.was_retried)
    # With no time left to shrink a hang, the silent seat's episode is its control.
    is_certain |= harm.symptom == Symptom.HANG and examiner.usual.pause is not None and is_alone
    # On a busy machine a baseline can miss a deadline, and be rightly blamed for it.
    if (harm.is_of_time or harm.symptom == Symptom.BLAME) and not is_certain:
        if failure.was_retried and not failure.repeated and harm.symptom != Symptom.HANG:
            return Seen()  # The delay was this machine's.
        return Unchecked(
            f"In episode {failure.origin.name}, {harm.clause}, which could not be confirmed. "
            "Lower --jobs, or raise --budget-seconds."
        )
    # Reading thousands of messages takes time, and how much depends on the machine.
    is_flood = any(sent.change.how == "flood" for sent in failure.record.sent)
    is_mild = (harm.symptom == Symptom.HOLD_UP and is_flood) or (failure.was_retried and not failure.repeated)
    return _finding(case, failure, severe=not is_mild)


def _finding(case: Case, failure: Failure, *, severe: bool) -> Outcome:
    sent, episode, harm = failure.record.sent, failure.episode, failure.harm
    last = sent[-1].change
    if len(sent) == 1:
        situation = f"seat {last.slot} sent an action {last.what}"
    else:
        situation = f"{counted(len(sent), 'wrong move')} were sent, the last an action {last.what}"
    message = f"When {situation}, {harm.clause}."
    if failure.was_retried and not failure.repeated:
        message += " It did not happen again."
    remedy = sentences(
        crash_remedy(episode) if harm.symptom == Symptom.CRASH else "",
        _ONE_A_TURN if last.how in TIMINGS else _VALIDATE,
        _where_it_is_saved(failure),
    )
    exhibits = [*_messages(sent), Exhibit(label="What was seen", text=harm.figures), *_ending(episode)]
    if failure.control and was_seen_through(failure.control):
        exhibits.append(Exhibit(label="Control", text=f"Without the changes it went well: {failure.control.name}."))
    finding = (fail if severe else warn)(message, remedy, episode=episode.name, slot=last.slot, exhibits=exhibits)
    if case.evidence and (name := failure.record.saved_as or (is_saved_case(failure.origin) and failure.origin.name)):
        finding.reproduce = shlex.join([*case.evidence.run.invocation, "--scenario", name])
    return finding


def _messages(sent: list[SentChange]) -> list[Exhibit]:
    if len(sent) > 1:
        lines = (f"seat {each.change.slot}: {each.message}" for each in sent[-_MESSAGES_SHOWN:])
        return [Exhibit(label="The last messages", text="\n".join(lines))]
    real = sent[0].original if sent[0].original != sent[0].message else ""
    return [Exhibit(label="The message", text=sent[0].message), Exhibit(label="The player's own action", text=real)]


def _ending(episode: Episode) -> list[Exhibit]:
    if episode.record.ending != Ending.FINISHED:
        return ending_exhibits(episode)
    return [file_exhibit(episode, RESULTS)]


def _where_it_is_saved(failure: Failure) -> str:
    record = failure.record
    if record.saved_in:
        return f"It is saved in {record.saved_in}, and later runs try it first."
    return f"It was not saved, because {record.not_saved}." if record.not_saved else ""


@_wrong_move_check(
    "seats.exploit",
    "No wrong move earns a score far outside ordinary play",
    why="A value that the rules take on trust, such as a negative bid, wins a league for whoever finds it.",
)
def exploit(case: Case) -> Iterator[Outcome]:
    episodes, gaps = episodes_of(case, Kind.WRONG_MOVES)
    if not episodes:
        yield from gaps
        return
    examiner = examiner_of(case)
    failures = examiner.failures()
    for failure in (each for each in failures if each.harm.symptom == Symptom.SCORE):
        if examiner.is_confirmed(failure) or is_saved_case(failure.origin):
            yield _finding(case, failure, severe=False)
        elif failure.control is None or not was_seen_through(failure.control):
            yield Unchecked(f"Episode {failure.origin.name} has an unusual score, and no control was played for it.")
    records = [(episode, examiner.records[episode]) for episode in episodes if episode in examiner.records]
    if any(each.scores and record.sent and (examiner.usual.scores or record.usual.scores) for each, record in records):
        yield Seen()
    elif failures:
        yield Blocked("seats.wrong-moves")
    elif all(episode.record.ending == Ending.DECLARED_FAILURE for episode in episodes):
        yield Skip("The game ends the episode at a wrong move, with no scores.")
    else:
        yield Unchecked("No episode with a wrong move has scores to set beside ordinary ones.")
