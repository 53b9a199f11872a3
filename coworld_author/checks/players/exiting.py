"""How each seat's player ended."""

import re
from collections.abc import Iterator

from coworld_author.analysis.causes import (
    SeatStatus,
    exit_text,
    never_joined,
    player_remedy,
    read_player_status,
    seat_log,
    who,
)
from coworld_author.analysis.logs import find_crashes
from coworld_author.analysis.lost_turns import played_as_if_idle
from coworld_author.checks.logs import is_harmful, worst_trouble
from coworld_author.evidence import episode as names
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import SeatRecord
from coworld_author.evidence.optional_files import upload_probe
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Unchecked, check, fail, warn
from coworld_author.judge.played import (
    PLAYING,
    EveryEpisode,
    did_not_finish,
    episodes_of,
    is_ordinary,
    is_smoke,
    once_per_player,
    was_wrongly_refused,
)
from coworld_author.judge.rules_errors import met_a_rules_error

CHECK_ITS_RUN = "Check that the player's `run` starts it, and that it connects to COWORLD_PLAYER_WS_URL."
# SIGKILL and SIGTERM, as a parent and as a shell report them: how a game may end its players.
ENDED_BY_THE_GAME = (-9, -15, 137, 143)
# How a sound player can end when its game closes its pipes or stops it.
_STOPPED_FROM_OUTSIDE = re.compile(r"BrokenPipe|EPIPE|EOFError|KeyboardInterrupt|CancelledError")


@check(
    "players.exit",
    "Every player runs and exits with status 0",
    why="A player that crashes, or outlives its game by 30 s, fails certification and is blamed in a league.",
    fix="Mend the player where its log points. It should exit with status 0 when the game closes its socket.",
    commands=PLAYING,
    on=EveryEpisode(Kind.SMOKE, Kind.ORDINARY),
    step="smoke-episode",
    stops="play",
)
@once_per_player
def exits(case: Case, episode: Episode) -> Iterator[Outcome]:
    if not is_ordinary(episode) or episode.record.ending not in (Ending.FINISHED, Ending.PLAYER_CRASHED):
        return
    if episode.record.made_up_roster and episode.record.ending != Ending.FINISHED:
        return
    statuses = read_player_status(episode).seats
    for seat in episode.record.seats:
        if case.game_hosted:
            yield from _in_game_exit(case, episode, seat, statuses)
        elif was_wrongly_refused(case, seat):
            yield Blocked("contract.valid-token")
        elif seat in never_joined(episode) and case.command == "quick":  # Otherwise players.act says so.
            yield fail(
                f"{who(seat)} exited with status 0 without ever connecting, and the game waited for it.",
                CHECK_ITS_RUN,
                episode=episode.name,
                slot=seat.slot,
                exhibits=[seat_log(episode, seat.slot)],
                official_refuses=True,
            )
        else:
            yield from _exit(episode, seat)


def _exit(episode: Episode, seat: SeatRecord) -> Iterator[Outcome]:
    program, gate = seat.program, episode.record.probes.get(f"startup-{seat.slot}")
    if program is None or program.out_of_memory:
        return
    if program.crashed and upload_probe(seat.slot) in episode.record.probes:
        yield Blocked("players.artifact")
        return
    after_play = episode.record.crashed_after_play(seat)
    if after_play and episode.record.waits_for_actions is False:
        return  # We held a move back until the game went on without it, which may be why this one came too late.
    remedy = ""
    if program.crashed:
        remedy = player_remedy(episode, seat)
        problem = exit_text(program) + (" as the game ended" if after_play else "")
    elif gate and not gate.ok:
        problem = f"never passed its startup gate, which {gate.detail}"
    elif episode.record.ending == Ending.FINISHED and program.stopped_by_us:
        problem = "was still running long after the episode had ended"
    else:
        yield Seen() if episode.record.ending == Ending.FINISHED else did_not_finish(episode)
        return
    log = seat_log(episode, seat.slot)
    if not is_smoke(episode) and Kind.ORDINARY in episode.record.kinds and "not permitted" in log.text:
        remedy = "Hosted players have no Linux capabilities and cannot gain privileges; do without them."
    yield fail(
        f"{who(seat)} {problem}.",
        remedy,
        episode=episode.name,
        slot=seat.slot,
        exhibits=[log],
        official_refuses=is_smoke(episode),
    )


def _in_game_exit(case: Case, episode: Episode, seat: SeatRecord, statuses: dict[int, SeatStatus]) -> Iterator[Outcome]:
    status, severity, remedy = statuses.get(seat.slot), fail, player_remedy(episode, seat)
    if status is None or status.state == "unavailable":
        crashes = find_crashes(episode.log(names.seat_log(seat.slot)))
        if not (crashes and crashes[-1].is_last_word):
            yield Unchecked("The game does not say how its players ended; write player_status.json to show it.")
            return
        problem = "ended its log with a crash"
        # A player that outlived one trace may have outlived the last.
        if len(crashes) > 1 or _STOPPED_FROM_OUTSIDE.search(crashes[-1].summary):
            severity = warn
    elif status.state == "not_started":
        problem = "was never started"
    elif status.state == "exited" and status.exit_code not in (0, None, *ENDED_BY_THE_GAME):
        problem = f"exited with status {status.exit_code}"
    elif status.state == "exited" and status.exit_code not in ENDED_BY_THE_GAME:
        yield Seen()
        return
    elif sign := _sign_of_a_hang(case, episode, seat, statuses):
        problem, severity = f"never exited by itself, and {sign}", warn
        remedy = "Find where the player hangs. It must answer each turn in time, and exit when its input ends."
    else:
        yield Seen("The game stops its players itself.")
        return
    log = seat_log(episode, seat.slot)
    yield severity(f"{who(seat)} {problem}.", remedy, episode=episode.name, slot=seat.slot, exhibits=[log])


def _sign_of_a_hang(case: Case, episode: Episode, seat: SeatRecord, statuses: dict[int, SeatStatus]) -> str | None:
    """A sound game may kill every player at its end, so being killed shows nothing alone."""
    status = statuses[seat.slot]
    if case.profile.timeout_phrases.pattern.search((status.reason or "").replace("_", " ")):
        return "the game says that it timed out"
    if status.exit_code in (-9, 137) and any(other.exit_code == 0 for other in statuses.values()):
        return "had to be killed although others did"
    if met_a_rules_error(case, episode):
        return None  # That explains the lost turns.
    for log, slot in ((episode.log(names.seat_log(seat.slot)), seat.slot), (episode.game_log(), None)):
        trouble = worst_trouble(case, episode, log, slot)
        if trouble and is_harmful(trouble) and trouble.kind != "refusal":
            return f"a log reports repeated {trouble.kind}s"
    if any(played_as_if_idle(episode, seat.slot, idle, case.profile) for idle in episodes_of(case, Kind.BAD_FILE)[0]):
        return "the episode went just as it does with an unusable file in that seat"
    return None
