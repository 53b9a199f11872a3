"""What hosted logs say of models, secrets and seats. Crashes and timeouts are judged as in local logs."""

import re
from collections.abc import Iterator
from functools import partial

from coworld_author.analysis.causes import SeatStatus, read_player_status, seat_log, who
from coworld_author.analysis.logs import find_crashes
from coworld_author.analysis.model_logs import broken_rules_in, failed_provider_calls, logs_by_slot, model_calls
from coworld_author.checks.hosted import common
from coworld_author.checks.logs import missing_hosted_logs
from coworld_author.checks.model.calls import REMEDIES
from coworld_author.checks.model.reached import USE_THE_SIDECAR
from coworld_author.checks.model.unseen import NONE_LOGGED
from coworld_author.checks.players.exiting import ENDED_BY_THE_GAME
from coworld_author.checks.players.files import MISSING_LOG_MARKER
from coworld_author.evidence import episode as names
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import SeatRecord
from coworld_author.evidence.hosted_record import NAMED_SECRET, OWNED_SEATS, SIGNED_URL, hosted_side
from coworld_author.evidence.terms import Ending, Role
from coworld_author.judge.declaration import Case, Outcome, Seen, Unchecked, fail, warn
from coworld_author.judge.played import EveryEpisode
from coworld_author.report.record import Exhibit, Finding

_LINES = 5
_NAMES_A_SEAT = r"(?i)\b(?:seat|slot|player|agent)[ _=#-]?(\d{1,4})\b[^\n\d]{0,40}"

_log_check = partial(common.hosted_check, on=EveryEpisode(*common.EPISODES))


@_log_check(
    "hosted.model",
    "Model calls are answered, and nothing falls back",
    why="A seat that cannot reach its model plays a scripted fallback, and is rated under the model's name.",
    fix=common.MODEL_UNUSED,
)
def model(case: Case, episode: Episode) -> Iterator[Outcome]:
    if episode.record.ending != Ending.FINISHED:
        return
    calls = model_calls(episode, case.profile)
    if refused := list(_refused(case, episode)):
        yield from refused
    elif calls.starved:
        yield Unchecked(
            "The model was throttled (HTTP 429, 402 or 503), which is not the game's fault, so some episodes do not "
            "show how it plays with one. Request them again later, and check the episode's spend limit."
        )
    elif calls.fallbacks:
        exhibit = Exhibit(label=f"{len(calls.fallbacks)} lines; the first", text="\n".join(calls.fallbacks[:_LINES]))
        message = "A log reports playing a fallback in place of the model."
        remedy = _remedy(case, "\n".join(logs_by_slot(episode).values()))
        yield warn(message, remedy, episode=episode.name, exhibits=[exhibit])
    elif calls.answered:
        yield Seen("The model answered.")
    else:
        yield from list[Outcome](missing_hosted_logs(episode)) or [NONE_LOGGED]


def _refused(case: Case, episode: Episode) -> Iterator[Finding]:
    """One finding for each caller."""
    callers: dict[str, tuple[int | None, list[str]]] = {}
    for slot, lines in model_calls(episode, case.profile).refused.items():
        whose = "the game's calls" if slot is None else f"the calls of {episode.record.seats[slot].player}"
        callers.setdefault(whose, (slot, lines))
    for whose, (slot, lines) in callers.items():
        exhibit = Exhibit(label=f"{len(lines)} refused; the first", text="\n".join(lines[:_LINES]))
        message = f"The model refused {whose} as malformed or not allowed."
        remedy = _remedy(case, logs_by_slot(episode).get(slot, ""))
        yield warn(message, remedy, episode=episode.name, slot=slot, exhibits=[exhibit])


def _remedy(case: Case, log: str) -> str:
    """Where a log names the cause, the remedy that a rehearsal would give comes first."""
    remedies = [REMEDIES[rule] for rule in broken_rules_in(log, case.profile)]
    return " ".join([*([USE_THE_SIDECAR] if failed_provider_calls(log) else remedies), common.MODEL_UNUSED])


@_log_check(
    "hosted.secrets",
    "Hosted logs hold no secret",
    why="Anyone with access to an episode can read its game log, and logs outlive the episode.",
    fix="Stop logging it, and replace it if it still works. It is masked in the evidence, but not on the platform.",
)
def secrets(case: Case, episode: Episode) -> Iterator[Outcome]:
    for sighting in episode.record.sightings:
        slot = sighting.viewer
        whose = "The game's log" if slot is None else f"The log of player {episode.record.seats[slot].player}"
        exhibit = Exhibit(label=whose, text=sighting.excerpt)
        finding = fail(f"{whose} holds {sighting.label}.", episode=episode.name, slot=slot, exhibits=[exhibit])
        # A player's log is its owner's alone.
        yield finding if slot is None and sighting.label not in (SIGNED_URL, NAMED_SECRET) else finding.as_warning()
    if episode.record.ending == Ending.FINISHED:
        yield from list[Outcome](missing_hosted_logs(episode)) or [Seen()]


@_log_check(
    "hosted.seats",
    "Every seat ran and acted",
    why="An episode completes, and is rated, even if a player never started or died at once.",
    fix="Mend the player where its log points, and upload a new version of the policy.",
)
def seats(case: Case, episode: Episode) -> Iterator[Outcome]:
    if episode.record.ending != Ending.FINISHED:
        return
    document, owned = read_player_status(episode), hosted_side(episode).owned
    if document.fault and episode.size(names.PLAYER_STATUS) is not None:
        yield Unchecked(f"The seats' exits are not known: {names.PLAYER_STATUS} {document.fault}.")
    log, absent = episode.game_log(), f"{_NAMES_A_SEAT}(?:{case.profile.absence_phrases.pattern.pattern})"
    absences = {int(match[1]): match[0] for match in re.finditer(absent, log)}
    for seat in episode.record.seats:
        if fault := _fault(episode, seat, document.seats.get(seat.slot)):
            fault.episode, fault.slot, fault.exhibits = episode.name, seat.slot, [seat_log(episode, seat.slot)]
            yield fault if seat.slot in owned else fault.as_warning()
        elif seat.slot in absences:
            yield warn(
                f"The game's log says that seat {seat.slot} did not play.",
                common.SEATS_TIME_OUT,
                episode=episode.name,
                slot=seat.slot,
                exhibits=[Exhibit(label="Game log", text=absences[seat.slot])],
            )
        elif seat.role != Role.PERSON:
            yield _signs_of_play(episode, seat)


def _fault(episode: Episode, seat: SeatRecord, status: SeatStatus | None) -> Finding | None:
    log = episode.log(names.seat_log(seat.slot))
    if status and status.state == "not_started":
        if common.could_not_start(status.reason or ""):
            return fail(f"{who(seat)} was never started: its image could not be pulled or run.", common.NEVER_STARTS)
        # The platform also says this of a pod that it was slow to schedule, or whose status it lost.
        return warn(f"{who(seat)} was never started, which may be the platform's fault.", common.NEVER_STARTS)
    if status and status.reason == "OOMKilled":
        return fail(f"{who(seat)} ran out of memory.", "Use less memory, or declare more in the player's resources.")
    if status and status.state == "exited" and status.exit_code not in (0, None, *ENDED_BY_THE_GAME):
        return fail(f"{who(seat)} exited with status {status.exit_code}.")
    if log.startswith(MISSING_LOG_MARKER.decode()):
        remedy = "Have the game create each seat's log_uri before it writes results."
        return fail(f"{who(seat)} was given no log by the game.", remedy)
    crashes = find_crashes(log)
    if crashes and crashes[-1].is_last_word and not (status and status.exit_code is not None):
        # A sound player can log a trace as the game hangs up, and with no exit status nothing tells the two apart.
        return warn(f"{who(seat)} ended its log with a crash.")
    return None


def _signs_of_play(episode: Episode, seat: SeatRecord) -> Outcome:
    side, log = hosted_side(episode), names.seat_log(seat.slot)
    if gap := side.gaps.get(OWNED_SEATS):
        return common.unread("The list of your seats", gap.detail)
    if seat.slot not in side.owned:
        return Unchecked(f"Policy {seat.player} has another owner, so its log is private.")
    if episode.log(log).strip() or episode.size(names.seat_artifact(seat.slot)):
        return Seen(f"{seat.player} left a log or an artifact of its own, with no sign of a failure.")
    if gap := side.gaps.get(log):
        return common.unread(f"The log of {seat.player}", gap.cause)
    return Unchecked(f"{seat.player} logged nothing, and an exit does not show that it played; have it log a line.")
