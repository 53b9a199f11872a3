"""Judges episodes with a misbehaving model that were written by hand."""

import json

import pytest

from coworld_author.evidence.model_calls import MODEL_CALLS, ModelCall, Route
from coworld_author.evidence.model_faults import FAULTS_RECORD, FaultsRecord, ModelFault, Served
from tests.rehearsing.scripts import Run, to, turns

PLAY = turns([11, 12, 13, 14])


def calling(run, folder, kinds, script=PLAY, *, times=(0.6,), caller=None, seat=None, served=None, **observed):
    """With `served`, the first call met that fault."""
    record = run.episode(kinds, script, model_calls={"game": len(times)}, **observed)
    common = {"caller": caller, "seat": seat, "path": Route.CHAT}
    calls = [ModelCall(at=at, ended_at=at + 0.01, status=200, **common).model_dump_json() for at in times]
    (folder / record.name / MODEL_CALLS).write_text("\n".join(calls))
    if served:
        faults = FaultsRecord(planned=[served["fault"]], served=[Served(at=times[0], **common, **served)])
        (folder / record.name / FAULTS_RECORD).write_text(faults.model_dump_json())
    return record


def said(run, check_id):
    result = run.judged(check_id)[check_id]
    return result.status.value, " ".join([*(each.message for each in result.findings), result.reason or ""])


@pytest.mark.parametrize(("calls", "status"), [(10, "pass"), (40, "warn")])
def test_a_long_time_limit_is_projected_against_the_episodes(tmp_path, calls, status):
    run = Run(tmp_path)
    calling(run, tmp_path, "model-offered", times=range(1, calls + 1))
    calling(run, tmp_path, "model-fault", times=(1, 57), served={"fault": "no-answer", "seconds": 55, "end": "hung-up"})
    found, words = said(run, "model.faults")
    assert (found, "40 calls in a row would take 37 min" in words) == (status, status == "warn")


@pytest.mark.parametrize(
    ("meanwhile", "ending", "status"),
    [("nothing", "opened", "warn"), ("frames", "opened", "unchecked"), ("play", "finished", "pass")],
)
def test_a_call_that_is_never_given_up_matters_only_if_play_waits_for_it(tmp_path, meanwhile, ending, status):
    run = Run(tmp_path)
    served = {"fault": "no-answer", "seconds": 66, "end": "outwaited", "meanwhile": meanwhile}
    calling(run, tmp_path, "model-fault", served=served, ending=ending)
    assert said(run, "model.faults")[0] == status


def test_a_game_that_dies_of_an_answer_before_it_is_first_probed_is_judged(tmp_path):
    run = Run(tmp_path)
    control = calling(run, tmp_path, "model-fault")
    (tmp_path / control.name / FAULTS_RECORD).write_text(FaultsRecord(planned=[]).model_dump_json())
    died = {"ending": "game-exited", "healthy_at": None, "seated_at": None}
    calling(run, tmp_path, "model-fault", [], served={"fault": "500"}, **died)
    assert said(run, "model.faults")[0] == "fail"


def test_a_fault_that_no_call_met_is_not_passed(tmp_path):
    run = Run(tmp_path)
    record = calling(run, tmp_path, "model-fault", served={"fault": "500"})
    file = tmp_path / record.name / FAULTS_RECORD
    file.write_text(json.dumps(json.loads(file.read_text()) | {"planned": ["500", "503"]}))
    status, words = said(run, "model.faults")
    assert (status, "HTTP 503" in words) == ("unchecked", True)


def test_a_player_that_stops_moving_is_warned_of(tmp_path):
    run = Run(tmp_path)
    calling(run, tmp_path, "model-offered", times=(1.1,), caller=0, seat=0)
    idle = [line for line in PLAY if line[:2] != (0, "seat")]
    calling(run, tmp_path, "model-fault", idle, times=(1.1,), caller=0, seat=0, served={"fault": "empty"})
    status, words = said(run, "model.faults")
    assert (status, "Player baseline made no move" in words) == ("warn", True)


@pytest.mark.parametrize(("times", "is_warned"), [((1.1,), True), ((1.1, 2, 3), False)])
def test_a_player_that_was_still_retrying_has_not_stopped_moving(tmp_path, times, is_warned):
    run = Run(tmp_path)
    calling(run, tmp_path, "model-offered", times=(1.1,), caller=0, seat=0)
    idle = [line for line in PLAY if line[:2] != (0, "seat")]
    record = calling(run, tmp_path, "model-fault", idle, times=times, caller=0, seat=0, served={"fault": "500"})
    record.ended_at = 4
    assert ("made no move" in said(run, "model.faults")[1]) == is_warned


def throw_out(folder, record):
    record.seats[1].traffic.closed_by, record.seats[1].traffic.closed_at = "game", 4.5


def strike(folder, record):
    (folder / record.name / "results.json").write_text(json.dumps({"scores": [3, 4], "strikes": [0, 1]}))


@pytest.mark.parametrize(("fine", "says"), [(throw_out, "closed the connection"), (strike, "`strikes`")])
@pytest.mark.parametrize("anyway", [False, True])
def test_a_fine_counts_only_if_sound_replies_bring_none(tmp_path, fine, says, anyway):
    run = Run(tmp_path)
    sound = calling(run, tmp_path, "model-offered")
    fine(tmp_path, calling(run, tmp_path, "model-fault", served={"fault": "500"}))
    if anyway:
        fine(tmp_path, sound)
    status, words = said(run, "model.blame")
    assert (status, says in words) == (("pass", False) if anyway else ("warn", True))


def test_a_move_refused_after_the_games_own_wait_is_a_fine(tmp_path):
    run = Run(tmp_path)
    calling(run, tmp_path, "model-offered")
    calling(run, tmp_path, "model-fault", PLAY + to(1, error="invalid: too late"), served={"fault": "slow"})
    assert "refused a seat's move" in said(run, "model.blame")[1]


def test_a_lower_score_after_a_fallback_is_no_fine(tmp_path):
    run = Run(tmp_path)
    control = calling(run, tmp_path, "model-fault", seat=1, scores=(3, 9))
    (tmp_path / control.name / FAULTS_RECORD).write_text("{}")
    for fault in ("500", "empty"):
        calling(run, tmp_path, "model-fault", seat=1, served={"fault": fault}, scores=(3, 4))
    assert said(run, "model.blame")[0] == "pass"


@pytest.mark.parametrize(("fault", "status"), [("503", "fail"), ("spent", "pass"), ("cut-off", "pass")])
def test_a_seat_may_be_failed_for_its_budget_or_its_reply_but_not_for_the_transport(tmp_path, fault, status):
    run = Run(tmp_path)
    record = calling(run, tmp_path, "model-fault", seat=1, served={"fault": fault}, ending="declared-failure")
    (tmp_path / record.name / "player_failure.json").write_text('{"message": "no move", "failed_policy_index": 1}')
    assert said(run, "model.blame")[0] == status


@pytest.mark.parametrize(("second_prompt", "status"), [("Turn 2.", "warn"), ("Turn 1. That was empty.", "pass")])
def test_an_empty_reply_that_was_asked_again_does_not_show_that_replies_change_no_score(
    tmp_path, second_prompt, status
):
    run = Run(tmp_path)

    def played(kinds, scores, fault=None):
        record = calling(run, tmp_path, kinds, seat=0, served=fault and {"fault": fault}, scores=scores)
        first = ModelCall(seat=0, path=Route.CHAT, status=200, source="sample", prompt="Turn 1.", fault=fault)
        second = first.model_copy(update={"prompt": second_prompt, "fault": None, "at": 1})
        (tmp_path / record.name / MODEL_CALLS).write_text(f"{first.model_dump_json()}\n{second.model_dump_json()}")
        return tmp_path / record.name

    played("model-offered", [1, 0])
    (played("model-fault", [1, 0]) / FAULTS_RECORD).write_text(FaultsRecord().model_dump_json())
    played("model-fault", [1, 0], ModelFault.EMPTY)
    played("model-fault", [0, 1], ModelFault.UNAVAILABLE)
    assert said(run, "model.blame")[0] == status
