"""What the logs of finished episodes give away."""

import re
from collections.abc import Iterator

from coworld_author.analysis.causes import read_player_status
from coworld_author.analysis.logs import Crash, count_trouble, find_crashes, model_calls
from coworld_author.evidence import episode as names
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.hosted_record import OWNED_SEATS, hosted_side
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Skip, Unchecked, check, warn
from coworld_author.judge.played import PLAYING, EveryEpisode, is_ordinary
from coworld_author.manifest.text import counted
from coworld_author.report.record import Exhibit

_REPEATED = 3
_NOTHING_LOGGED = "The game and its players logged nothing."


def _logs(episode: Episode) -> Iterator[tuple[str, int | None, str]]:
    """Each log whose program was sound and ended by itself; a crash is reported where the exit is judged."""
    record = episode.record
    if not record.game.crashed:
        yield "The game's log", None, episode.game_log()
    statuses = read_player_status(episode).seats
    for seat in record.seats if is_ordinary(episode) else ():
        status = statuses.get(seat.slot)
        failed = (seat.program.crashed or seat.program.stopped_by_us) if seat.program else status and status.exit_code
        if not failed:
            yield f"The log of player {seat.player}", seat.slot, episode.log(names.seat_log(seat.slot))


def _is_known_to_have_exited(episode: Episode, slot: int) -> bool:
    status = read_player_status(episode).seats.get(slot)
    return episode.record.seats[slot].program is not None or (status is not None and status.exit_code is not None)


def missing_hosted_logs(episode: Episode) -> Iterator[Unchecked]:
    """The logs that the caller may read, and that the platform did not hand over."""
    if episode.record.origin != "hosted":
        return
    side = hosted_side(episode)
    wanted = {names.GAME_STDOUT: "A game log", **{names.seat_log(slot): "A log of yours" for slot in side.owned}}
    for name, whose in wanted.items():
        if gap := side.gaps.get(name):
            yield Unchecked(f"{whose} could not be had: {gap.cause}.")
    if gap := side.gaps.get(OWNED_SEATS):
        yield Unchecked(f"The list of your seats' logs could not be had: {gap.cause}.")
    if names.GAME_STDOUT not in side.gaps and not episode.game_log().strip():
        yield Unchecked("A game log is empty, which shows nothing; have the game log how an episode went.")


@check(
    "logs.exceptions",
    "Logs hold no unhandled exception or panic",
    why="A server that survives a crash in one handler can lose a seat or a viewer without failing the episode.",
    fix="Handle the case that the trace shows. If it is expected, log one line instead of a trace.",
    commands=(*PLAYING, "verify"),
    on=EveryEpisode(Kind.SMOKE),
)
def exceptions(case: Case, episode: Episode) -> Iterator[Outcome]:
    if episode.record.ending != Ending.FINISHED:
        return
    yield from missing_hosted_logs(episode)
    for whose, slot, log in _logs(episode):
        crashes = find_crashes(log)
        if slot is not None and crashes and crashes[-1].is_last_word and not _is_known_to_have_exited(episode, slot):
            continue
        # Digits vary between repeats of one fault.
        kinds: dict[str, Crash] = {}
        for crash in crashes:
            kinds.setdefault(re.sub(r"\d+", "", crash.summary), crash)
        # A broken seat tries one handler in several ways, which is one fault.
        shown = list(kinds.values())[: 3 if is_ordinary(episode) else 1]
        label = whose + (f", which has {len(kinds)} kinds of crash" if len(kinds) > len(shown) else "")
        for crash in shown:
            yield warn(
                f"{whose} has a {crash.runtime} crash: {crash.summary}",
                episode=episode.name,
                slot=slot,
                exhibits=[Exhibit(label=label, text=crash.text)],
            )
        yield Seen() if log.strip() else Skip(_NOTHING_LOGGED)


@check(
    "logs.timeouts",
    "Players play without repeated timeouts or fallbacks",
    why="A game that acts for a seat again and again still ends with scores, but they are not that player's.",
    fix="Find why the player's actions are late or refused.",
    commands=(*PLAYING, "verify"),
    on=EveryEpisode(Kind.SMOKE),
)
def timeouts(case: Case, episode: Episode) -> Iterator[Outcome]:
    if episode.record.ending != Ending.FINISHED or not is_ordinary(episode):
        return
    if episode.record.origin == "hosted" and model_calls(episode, case.profile).troubled:
        yield Blocked("hosted.model")  # Trouble with the model would explain timeouts and fallbacks.
        return
    yield from missing_hosted_logs(episode)
    for whose, slot, log in _logs(episode):
        counts, lines = count_trouble(log, case.profile)
        if max(counts.values(), default=0) >= _REPEATED:
            tally = " and ".join(counted(count, kind) for kind, count in counts.items())
            yield warn(
                f"{whose} reports repeated {counts.most_common(1)[0][0]}s.",
                episode=episode.name,
                slot=slot,
                exhibits=[Exhibit(label=f"{tally}; the first lines", text="\n".join(lines[:5]))],
            )
        yield Seen() if log.strip() else Skip(_NOTHING_LOGGED)
