"""Whether every seat ran and acted, as far as the platform lets its caller see."""

import re
from collections.abc import Iterator

from coworld_author.checks.case import Case
from coworld_author.checks.causes import seat_log, who
from coworld_author.checks.crashes import find_crashes
from coworld_author.checks.declaration import Outcome, Seen, Unchecked, as_warning, check, fail, warn
from coworld_author.checks.hosted.common import EPISODES, VERIFYING, unread
from coworld_author.checks.hosted.symptoms import NEVER_STARTS, SEATS_TIME_OUT
from coworld_author.checks.played import in_each
from coworld_author.checks.player_status import SeatStatus, read_player_status
from coworld_author.checks.players.running import ENDED_BY_THE_GAME, MISSING_LOG_MARKER
from coworld_author.evidence import episode as names
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import SeatRecord
from coworld_author.evidence.hosted_record import OWNED_SEATS, hosted_side
from coworld_author.report.record import Exhibit

_NEVER_JOINED = re.compile(
    r"\b(?:seat|slot|player|agent)[ _=#-]?(\d{1,4})\b[^\n\d]{0,40}"
    r"\b(?:never|did not|didn't|failed to) (?:connect|join|act)",
    re.IGNORECASE,
)


@check(
    "hosted.seats",
    "Every seat ran and acted",
    why="An episode completes, and is rated, even if a player never started or died at once.",
    fix="Mend the player where its log points, and upload a new version of the policy.",
    commands=VERIFYING,
    needs=EPISODES,
)
@in_each()
def seats(case: Case, episode: Episode) -> Iterator[Outcome]:
    if episode.record.ending != "finished":
        return
    document, owned = read_player_status(episode), hosted_side(episode).owned
    if document.fault and episode.size(names.PLAYER_STATUS) is not None:
        yield Unchecked(f"The seats' exits are not known: {names.PLAYER_STATUS} {document.fault}.")
    log = episode.game_log()
    absences = {int(match[1]): match[0] for match in _NEVER_JOINED.finditer(log)}
    for seat in episode.record.seats:
        if fault := _fault(episode, seat, document.seats.get(seat.slot)):
            finding = fail(
                f"{who(seat)} {fault[0]}.",
                fault[1],
                episode=episode.name,
                slot=seat.slot,
                exhibits=[seat_log(episode, seat.slot)],
            )
            yield finding if seat.slot in owned else as_warning(finding)
        elif seat.slot in absences:
            yield warn(
                f"The game's log says that seat {seat.slot} did not play.",
                SEATS_TIME_OUT.remedy,
                episode=episode.name,
                slot=seat.slot,
                exhibits=[Exhibit(label="Game log", text=absences[seat.slot])],
            )
        elif seat.role != "person":
            yield _signs_of_play(episode, seat)


def _fault(episode: Episode, seat: SeatRecord, status: SeatStatus | None) -> tuple[str, str] | None:
    """What went wrong, and a remedy other than the usual."""
    log = episode.log(names.seat_log(seat.slot))
    if status and status.state == "not_started":
        return "was never started", NEVER_STARTS.remedy
    if status and status.reason == "OOMKilled":
        return "ran out of memory", "Use less memory, or declare more in the player's resources."
    if status and status.state == "exited" and status.exit_code not in (0, None, *ENDED_BY_THE_GAME):
        return f"exited with status {status.exit_code}", ""
    if log.startswith(MISSING_LOG_MARKER.decode()):
        return "was given no log by the game", "Have the game create each seat's log_uri before it writes results."
    crashes = find_crashes(log)
    if crashes and crashes[-1].is_last_word and not (status and status.exit_code is not None):
        return "ended its log with a crash", ""
    return None


def _signs_of_play(episode: Episode, seat: SeatRecord) -> Outcome:
    side, log = hosted_side(episode), names.seat_log(seat.slot)
    if gap := side.gaps.get(OWNED_SEATS):
        return unread("The list of your seats", gap.detail)
    if seat.slot not in side.owned:
        return Unchecked(f"Policy {seat.player} has another owner, so its log is private.")
    if episode.log(log).strip() or episode.size(names.seat_artifact(seat.slot)):
        return Seen(f"{seat.player} left a log or an artifact of its own, with no sign of a failure.")
    if gap := side.gaps.get(log):
        return unread(f"The log of {seat.player}", gap.cause)
    return Unchecked(f"{seat.player} logged nothing, and an exit does not show that it played; have it log a line.")
