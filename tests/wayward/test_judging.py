"""Pauses, drips, stolen turns and floods, judged on evidence that is written by hand."""

import pytest

from coworld_author.evidence.episode_record import ProgramRecord
from coworld_author.evidence.output import write_record
from coworld_author.evidence.pestering import PESTERING_RECORD, Drip, Flood, PesteringRecord, Theft
from coworld_author.evidence.wrong_moves import (
    MOVES_RECORD,
    RETURN_RECORD,
    Change,
    MovesRecord,
    ReturnRecord,
    SentChange,
)
from tests.rehearsing.scripts import Run, sent, turns

MIB = 2**20
TRIALS = {"seats.stalling": "drip", "seats.out-of-turn": "out-of-turn", "seats.flood": "flood"}
STOLEN = Theft(mover=0, message="{}", still_for=0.4, moved_after=0.1, took_the_turn=True)
REFUSED = Theft(mover=0, message="{}", still_for=0.4)
WRONG = {1: "wrong-moves"}


def pause(seconds):
    return [(None, "game", {})] * seconds


def beside_a_silent_seat(folder, waits=0, lobby=0):
    run = Run(folder)
    run.episode("ordinary", turns([1, 2]))
    play = turns([1], slots=[0]) + pause(waits) + turns([2], slots=[0])
    run.episode("silent", sent(0, type="hello") + pause(lobby) + play, roles={1: "silent"})
    return run


def pestered(run, check_id, observed=None, **seen):
    episode = run.episode("pestering", turns([1]), roles=WRONG, **{"ending": "opened", **(observed or {})})
    record = PesteringRecord(slot=1, planned=[TRIALS[check_id]], begun=[TRIALS[check_id]], **seen)
    write_record(run._evidence.folder / episode.name / PESTERING_RECORD, record)
    return run.statuses(check_id)


def drips(**seen):
    return [Drip(**{"messages": ["?"], "held": 40, "outlasted": True, "resumed_after": 2, **seen})]


def flood(held):
    """`held` gives the game's MiB from those that were sent."""
    samples = [(size * MIB, int((20 + held(size)) * MIB)) for size in range(0, 281, 8)]
    return Flood(message_size=60_000, samples=samples, paused_at=256 * MIB)


@pytest.mark.trips("seats.stalling")
@pytest.mark.parametrize(
    ("silent_wait", "seen", "status"),
    [
        (0, {}, "warn"),
        (0, {"held": 2, "outlasted": False}, "pass"),
        (0, {"resumed_after": None}, "skip"),
        (30, {}, "skip"),
    ],
)
def test_a_drip_counts_only_beside_its_controls(tmp_path, silent_wait, seen, status):
    run = beside_a_silent_seat(tmp_path, silent_wait, lobby=30)
    assert pestered(run, "seats.stalling", drips=drips(**seen)) == status


@pytest.mark.trips("seats.out-of-turn")
@pytest.mark.parametrize(
    ("seen", "status"),
    [
        ({"thefts": [STOLEN, STOLEN]}, "warn"),
        ({"thefts": [STOLEN, REFUSED]}, "pass"),
        ({"thefts": [STOLEN]}, "skip"),
        ({"thefts": [STOLEN], "moves_by_itself": True}, "skip"),
    ],
)
def test_a_turn_must_be_taken_twice(tmp_path, seen, status):
    assert pestered(beside_a_silent_seat(tmp_path), "seats.out-of-turn", **seen) == status


@pytest.mark.trips("seats.flood")
@pytest.mark.parametrize(
    ("held", "status"),
    [
        pytest.param(lambda size: size, "warn", id="keeps all"),
        pytest.param(lambda size: min(size, 60), "pass", id="keeps the last thousand"),
        pytest.param(lambda size: 3 * size % 400, "pass", id="collects its garbage late"),
        pytest.param(lambda size: min(size, 256), "pass", id="works off a queue"),
    ],
)
def test_only_memory_that_keeps_pace_is_a_hoard(tmp_path, held, status):
    assert pestered(beside_a_silent_seat(tmp_path), "seats.flood", flood=flood(held)) == status


@pytest.mark.parametrize(("declared", "status"), [(True, "fail"), (False, "unchecked")])
def test_a_flood_fails_at_the_declared_limit_only(tmp_path, declared, status):
    game = ProgramRecord(exit_code=137, out_of_memory=True, memory_limit=256 * MIB, memory_limit_declared=declared)
    assert pestered(beside_a_silent_seat(tmp_path), "seats.flood", {"ending": "game-exited", "game": game}) == status


def with_a_wrong_move(run, kind, seconds, *, control=False, origin=None, **observed):
    episode = run.episode(kind, turns([1]) + pause(seconds) + turns([2]), roles=WRONG, **observed)
    change = Change(slot=1, shape="[bid]", how="set", what="with `bid` set to 1000000")
    made = [] if control else [SentChange(change=change, time=4, led=True, original="{}", message="{}")]
    record = MovesRecord(planned=1, sent=made, origin=origin, is_control=control)
    write_record(run._evidence.folder / episode.name / MOVES_RECORD, record)
    return episode.name


@pytest.mark.parametrize(("again", "without", "status"), [(60, 0, "fail"), (0, 0, "pass"), (60, 60, "unchecked")])
def test_holding_up_the_others_must_repeat_and_need_the_wrong_move(tmp_path, again, without, status):
    run = beside_a_silent_seat(tmp_path)
    origin = with_a_wrong_move(run, "wrong-moves", 60)
    with_a_wrong_move(run, "shrinking", again, origin=origin)
    with_a_wrong_move(run, "shrinking", without, origin=origin, control=True)
    result = run.judged("seats.wrong-moves")["seats.wrong-moves"]
    assert result.status == status
    assert all("held up the other seats" in finding.message for finding in result.findings)


@pytest.mark.parametrize(("scores", "status"), [((-(10**6), -(10**6)), "pass"), ((-(10**6), 4), "warn")])
def test_a_penalty_that_the_team_shares_is_no_exploit(tmp_path, scores, status):
    run = beside_a_silent_seat(tmp_path)
    origin = with_a_wrong_move(run, "wrong-moves", 0, scores=scores)
    with_a_wrong_move(run, "shrinking", 0, origin=origin, scores=scores)
    with_a_wrong_move(run, "shrinking", 0, origin=origin, control=True)
    assert run.statuses("seats.exploit") == status


@pytest.mark.parametrize(("back_at", "status"), [(3, "warn"), (30, "skip")])
def test_a_seat_that_came_back_is_owed_only_what_was_played_after_that(tmp_path, back_at, status):
    run = Run(tmp_path)
    run.episode("ordinary", turns(range(8)))
    episode = run.episode("reconnect", turns([0]) + turns(range(1, 8), slots=[0]), roles={1: "reconnecting"})
    record = ReturnRecord(tries=1, left_at=2, back_at=back_at, frames_before=1)
    write_record(tmp_path / episode.name / RETURN_RECORD, record)
    assert run.statuses("seats.reconnect") == status
