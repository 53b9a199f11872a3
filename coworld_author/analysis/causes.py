"""How an episode, a program or a seat ended, in words and with the log lines that show why."""

import re
import signal
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from coworld_author.analysis.logs import Crash, find_crashes
from coworld_author.evidence import episode as names
from coworld_author.evidence.episode import PLAYER_STATUS, Episode
from coworld_author.evidence.episode_record import ProgramRecord, SeatRecord
from coworld_author.evidence.terms import Ending, Role
from coworld_author.manifest.text import printable
from coworld_author.report.record import Exhibit

_TAIL_LINES = 15
_LINE_WIDTH = 300
_FAILURE_KINDS = ("player_error", "episode_inconclusive")
_LIMIT = 2**20


def log_exhibit(label: str, log: str) -> Exhibit:
    """The last crash in a log, or else its last lines."""
    crashes = find_crashes(log)
    lines = crashes[-1].text.splitlines() if crashes else log.splitlines()[-_TAIL_LINES:]
    return Exhibit(label=label, text="\n".join(line[:_LINE_WIDTH] for line in lines).strip("\n"))


def game_log(episode: Episode) -> Exhibit:
    return log_exhibit("Game log", episode.game_log())


def seat_log(episode: Episode, slot: int) -> Exhibit:
    return log_exhibit(f"Log of seat {slot}", episode.log_of(slot))


def who(seat: SeatRecord) -> str:
    return f"Seat {seat.slot} ({seat.player})"


def size_text(size: float) -> str:
    for unit, scale in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if size >= scale:
            return f"{size / scale:.1f}".removesuffix(".0") + f" {unit}"
    return f"{size:.0f} bytes"


def exit_text(program: ProgramRecord) -> str:
    if program.start_error:
        return f"could not be started: {program.start_error}"
    if program.out_of_memory:
        return f"ran out of memory at {size_text(program.memory_limit or 0)}"
    killed_by = _signal_name(program)
    return f"exited with status {program.exit_code or 0}" + (f" ({killed_by})" if killed_by else "")


def _signal_name(program: ProgramRecord) -> str | None:
    number = (program.exit_code or 0) - 128
    return signal.Signals(number).name if number in set(signal.Signals) else None


def never_joined(episode: Episode) -> list[SeatRecord]:
    """The seats that kept an episode from finishing, because their player ran and never tried its socket."""
    record = episode.record
    if record.ending == Ending.STALLED:
        waited_for = [seat for seat in record.seats if seat.program and not seat.program.crashed]
        return [seat for seat in waited_for if seat.traffic and not seat.traffic.reached]
    if record.ending != Ending.PLAYER_CRASHED or record.crashed_seat or _failed_a_gate(episode):
        return []
    left = [seat for seat in record.seats if seat.program and not seat.program.stopped_by_us]
    return [seat for seat in left if not (seat.traffic and seat.traffic.reached)]


def _failed_a_gate(episode: Episode) -> bool:
    return any(name.startswith("startup-") and not probe.ok for name, probe in episode.record.probes.items())


def crash_remedy(episode: Episode) -> str:
    """A remedy that points at the crash behind an episode's ending. Empty when nothing crashed."""
    record = episode.record
    if record.ending == Ending.PLAYER_CRASHED:
        seat = record.crashed_seat
        return player_remedy(episode, seat) if seat else ""
    return program_remedy("game", record.game, episode.game_log())


def player_remedy(episode: Episode, seat: SeatRecord) -> str:
    return program_remedy("player", seat.program, episode.log_of(seat.slot))


def program_remedy(whose: str, program: ProgramRecord | None, log: str) -> str:
    """A remedy that points at a program's trace, or at the signal that killed it. Empty when there is neither."""
    if program and (program.start_error or program.out_of_memory):
        return ""
    crashes = find_crashes(log)
    died = program is not None and program.crashed
    killed_by = _signal_name(program) if program and died else None
    if killed_by and not (crashes and crashes[-1].is_last_word):
        return f"The {whose} was killed by {killed_by}. Build it with stack traces, and play this episode again."
    if not died:
        # Servers log traces of their libraries for every client that hangs up, and live on.
        crashes = [crash for crash in crashes if crash.place]
    if crashes:
        return trace_remedy(whose, crashes[-1])
    return f"The {whose} gave up by itself. Mend what its last lines report, or have it log why." if died else ""


def trace_remedy(whose: str, crash: Crash) -> str:
    place = f" at {crash.place}" if crash.place else ""
    return printable(f"Mend the {whose}'s {crash.runtime} crash{place}: {crash.summary}")


def declaration_fault(episode: Episode) -> str | None:
    """Why the platform would refuse the episode's failure declaration, as the end of a sentence."""
    file = episode.json(names.FAILURE)
    if file is None or file.error:
        return file.error if file else "is not a regular file"
    if not isinstance(file.value, dict):
        return "is not a JSON object"
    if unknown := sorted(file.value.keys() - {"message", "failed_policy_index", "kind"}):
        return f"has the unknown key {unknown[0]!r}"
    message, slot = file.value.get("message"), declared_slot(episode)
    if not isinstance(message, str) or not 1 <= len(message) <= 2000:
        return "needs a `message` of 1 to 2,000 characters"
    if slot is None or not 0 <= slot < len(episode.record.seats):
        return "needs a `failed_policy_index` that is one of the episode's slots"
    return None if file.value.get("kind", _FAILURE_KINDS[0]) in _FAILURE_KINDS else "has an unknown `kind`"


def declared_slot(episode: Episode) -> int | None:
    file = episode.json(names.FAILURE)
    slot = file.value.get("failed_policy_index") if file and isinstance(file.value, dict) else None
    # The platform's model coerces, so "1" and 1.0 name a seat too.
    return int(float(slot)) if slot is not None and re.fullmatch(r"-?\d{1,9}(\.0)?", str(slot)) else None


def declaration_exhibit(episode: Episode) -> Exhibit:
    return Exhibit(label=names.FAILURE, text=episode.head(names.FAILURE, 600).decode(errors="replace"))


def ending_text(episode: Episode) -> str:
    """What went wrong, as a clause with its own subject. Figures that vary between runs are left out."""
    record = episode.record
    present = [name for name in (names.RESULTS, names.REPLAY) if name in record.files]
    lacking = {(): "results or a replay", (names.RESULTS,): "a replay"}.get(tuple(present), "results")
    crashed = record.crashed_seat
    if record.ending in (Ending.NOT_STARTED, Ending.GAME_EXITED):
        when = "before /healthz answered" if record.healthy_at is None else f"without writing {lacking}"
        return f"the game {exit_text(record.game)}" + ("" if record.game.start_error else f" {when}")
    if record.ending == Ending.UNHEALTHY:
        return f"/healthz never answered 200: at the last try it {record.probes['healthz'].detail}"
    if record.ending == Ending.PLAYER_CRASHED:
        if crashed and crashed.program:
            return f"seat {crashed.slot} ({crashed.player}) {exit_text(crashed.program)}"
        if left := never_joined(episode):
            return f"seat {left[0].slot} ({left[0].player}) exited without connecting"
        return "a player never passed its startup gate"
    if record.ending == Ending.DECLARED_FAILURE:
        fault = declaration_fault(episode)
        if fault:
            return f"the game wrote a failure declaration that {fault}"
        return f"the game declared that seat {declared_slot(episode)} failed"
    if record.ending == Ending.OVERRAN:
        return "the game was still playing at its hosted time limit, when nothing is kept"
    return f"the game stopped making progress without writing {lacking}"


def ending_exhibits(episode: Episode) -> list[Exhibit]:
    record = episode.record
    if record.ending == Ending.PLAYER_CRASHED:
        seat = record.crashed_seat or next(iter(never_joined(episode)), None)
        return [seat_log(episode, seat.slot)] if seat else []
    if record.ending == Ending.DECLARED_FAILURE:
        slot = declared_slot(episode)
        return [declaration_exhibit(episode), game_log(episode) if slot is None else seat_log(episode, slot)]
    exhibits = [game_log(episode)]
    if record.ending == Ending.STALLED:
        quiet = (record.ended_at or record.seconds) - (record.last_progress_at or 0)
        states = [f"Nothing moved for {quiet:.0f} s.", *(f"{who(seat)}: {_seat_state(seat)}" for seat in record.seats)]
        exhibits.insert(0, Exhibit(label="When it was stopped", text="\n".join(states[:12])))
    return exhibits


def _seat_state(seat: SeatRecord) -> str:
    parts: list[str] = [] if seat.role == Role.BASELINE else [seat.role]
    if traffic := seat.traffic:
        joined = traffic.connected_at is not None
        parts.append(f"frames received {traffic.received}, sent {traffic.sent}" if joined else "never connected")
    if program := seat.program:
        parts.append("still running" if program.stopped_by_us else exit_text(program))
    return ", ".join(parts) or "run by the game"


def sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


class SeatStatus(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    slot: int = Field(ge=0)
    state: Literal["running", "exited", "not_started", "unavailable"]
    exit_code: int | None = None
    reason: str | None = None
    finished_at: datetime | None = None


class _Document(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    schema_version: Literal["1"] = "1"
    players: list[SeatStatus]


@dataclass(frozen=True)
class PlayerStatus:
    seats: dict[int, SeatStatus] = field(default_factory=dict)
    fault: str | None = None


def read_player_status(episode: Episode) -> PlayerStatus:
    size = episode.size(PLAYER_STATUS)
    if size is None or size > _LIMIT:
        return PlayerStatus(fault="is not a regular file" if size is None else "is past the limit of 1 MiB")
    try:
        document = _Document.model_validate_json(episode.head(PLAYER_STATUS, size))
    except ValidationError as error:
        first = error.errors()[0]
        place = f" at {'.'.join(map(str, first['loc']))}" if first["loc"] else ""
        return PlayerStatus(fault=printable(f"is invalid{place}: {first['msg']}"))
    return PlayerStatus({seat.slot: seat for seat in document.players})
