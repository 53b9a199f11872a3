"""What harm an episode shows in which the model was called, and whether an ordinary reply did it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from coworld_author.analysis.causes import declaration_fault, declared_slot, exit_text
from coworld_author.analysis.harm import Examiner, Harm, Symptom, bad_ending
from coworld_author.analysis.logs import find_crashes
from coworld_author.analysis.replays import encoding_fault
from coworld_author.analysis.seed_faults import has_made_up_config, has_only_baselines
from coworld_author.evidence.episode import FAILURE, GLOBAL_FRAMES, REPLAY, Episode, seat_frames
from coworld_author.evidence.episode_record import SeatRecord
from coworld_author.evidence.model_calls import ModelCall, calls_of
from coworld_author.evidence.model_faults import ModelFault, faults_record
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.manifest.model import Manifest
from coworld_author.profile import GameProfile

TROUBLED = {Kind.OUTAGE, Kind.MODEL_FAULT}

_INVALID_TEXT = 1007
_REPLACED = "\N{REPLACEMENT CHARACTER}".encode()


def dead_seat(episode: Episode) -> SeatRecord | None:
    """One whose player crashed in play. A quick game may finish without it before the crash is noticed."""
    record = episode.record
    for seat in record.seats if record.ending in (Ending.PLAYER_CRASHED, Ending.FINISHED) else ():
        traffic = seat.traffic
        left_first = traffic and traffic.closed_by == "seat" and (traffic.closed_at or 0) < (record.ended_at or 0)
        if seat.program and seat.program.crashed and (left_first or record.ending == Ending.PLAYER_CRASHED):
            return seat
    return None


def is_inconclusive(episode: Episode) -> bool:
    """Whether the game ended it with a valid declaration that blames nobody."""
    if episode.record.ending != Ending.DECLARED_FAILURE or declaration_fault(episode):
        return False
    file = episode.json(FAILURE)
    return file is not None and file.value.get("kind") == "episode_inconclusive"


def blamed_slot(episode: Episode) -> int | None:
    """The seat that a valid declaration holds to have failed."""
    is_valid = episode.record.ending == Ending.DECLARED_FAILURE and not declaration_fault(episode)
    return declared_slot(episode) if is_valid and not is_inconclusive(episode) else None


def harm_in_play(episode: Episode) -> Harm | None:
    if seat := dead_seat(episode):
        assert seat.program
        places = [crash.place for crash in find_crashes(episode.log_of(seat.slot)) if crash.place]
        return Harm(Symptom.CRASH, f"player {seat.player} {exit_text(seat.program)}", f"{seat.player} {places[-1:]}")
    if is_inconclusive(episode):
        return Harm(Symptom.BLAME, "the game declared the episode inconclusive", "inconclusive")
    return bad_ending(episode)


def harm_of(episode: Episode, manifest: Manifest, profile: GameProfile) -> Harm | None:
    if _sent_half_a_character(episode):
        return Harm(Symptom.RESULTS, "the game sent a text frame that is not UTF-8, on which clients hang up", "bytes")
    if (harm := harm_in_play(episode)) or episode.record.ending != Ending.FINISHED:
        return harm
    return Examiner((), manifest, profile).harm(episode) or _bad_replay(episode)


@lru_cache(maxsize=64)
def _bad_replay(episode: Episode) -> Harm | None:
    if not episode.size(REPLAY):
        return Harm(Symptom.RESULTS, "the game wrote an empty replay", "replay")
    fault = encoding_fault(episode)
    return Harm(Symptom.RESULTS, "the game wrote a damaged replay", "bytes", f"The replay: {fault}.") if fault else None


@lru_cache(maxsize=64)
def _sent_half_a_character(episode: Episode) -> bool:
    record, faults = episode.record, faults_record(episode)
    if not faults or ModelFault.MULTI_BYTE not in faults.faults:
        return False
    sockets = [record.spectator, *(seat.traffic for seat in record.seats)]
    if any(each and each.close_code == _INVALID_TEXT and each.closed_by != "game" for each in sockets):
        return True
    names = [GLOBAL_FRAMES, *(seat_frames(seat.slot) for seat in record.seats)]
    texts = (frame for name in names for frame in episode.frames(name) if frame.kind == "text" and not frame.cut)
    # The recording mends such a frame, which makes it longer than it was on the wire.
    mended = (frame for frame in texts if frame.sender == "game" and frame.size < len(frame.data))
    return any(len(frame.data) - frame.size <= 2 * frame.data.count(_REPLACED) for frame in mended)


def _replies(episode: Episode) -> list[ModelCall]:
    was_called = episode.record.model_calls and not episode.damage
    return [call for call in calls_of(episode) if call.was_answered] if was_called else []


@dataclass(frozen=True)
class Choking:
    """A program fails in every episode in which it gets a reply that nothing had spoiled."""

    witness: Episode
    harm: Harm
    call: ModelCall
    """The last that was answered."""
    control: Episode | None = None
    """It had no sidecar, and finished."""

    def explains(self, episode: Episode) -> bool:
        if episode.damage or not _replies(episode):
            return False
        harm = harm_in_play(episode)
        return harm is not None and harm.cause == self.harm.cause


def suspected_choking(episodes: Iterable[Episode]) -> Choking | None:
    plain = [each for each in episodes if TROUBLED.isdisjoint(each.record.kinds) and has_only_baselines(each)]
    harms = {each: harm_in_play(each) for each in plain if not each.damage and not has_made_up_config(each)}
    if not any(harm and each.record.model_calls for each, harm in harms.items()):
        return None
    replies = {each: _replies(each) for each in harms}
    sound = [each for each, harm in harms.items() if not harm and each.record.ending == Ending.FINISHED]
    coped = {each.record.player_at(call.caller) for each in sound for call in replies[each]}
    needs_no_reply = {harm.cause for each, harm in harms.items() if harm and not replies[each]}
    order = (Kind.MODEL_OFFERED, Kind.LEAGUE, Kind.ORDINARY)
    for episode in sorted(replies, key=lambda each: ([kind not in each.record.kinds for kind in order], each.name)):
        calls = [call for call in replies[episode] if episode.record.player_at(call.caller) not in coped]
        if episode.record.game.crashed:
            calls = [call for call in calls if call.caller is None] or calls
        elif seat := dead_seat(episode):
            calls = [call for call in calls if call.caller == seat.slot] or calls
        if calls and (harm := harms[episode]) and harm.cause not in needs_no_reply:
            return Choking(episode, harm, calls[-1])
    return None


def choking(episodes: Sequence[Episode]) -> Choking | None:
    """The control is the same episode with no sidecar. Where that was not played, the smoke episode stands in."""
    if (suspect := suspected_choking(episodes)) is None:
        return None
    troubled = (each for each in episodes if Kind.MODEL_FAULT in each.record.kinds and not each.damage)
    controls = [each for each in troubled if (record := faults_record(each)) and record.without_sidecar]
    if not controls and suspect.witness.record.variant is None:
        controls = [each for each in episodes if Kind.SMOKE in each.record.kinds and not each.damage]
    for control in controls:
        if control.record.ending == Ending.FINISHED and not harm_in_play(control):
            return Choking(suspect.witness, suspect.harm, suspect.call, control)
    return None
