"""The market game, played as processes against wrong moves and wayward peers."""

import json
import shlex

import pytest

from coworld_author.scenarios.saved_cases import CASES
from tests.support.cases import CASE_FIELDS, trips
from tests.support.specimen import complaints, unchecked
from tests.wayward.playing import certify_market, patient_market

pytestmark = pytest.mark.slow
MOVES = {"scenarios": ["wrong-moves"]}
PESTERING = {"scenarios": ["pestering"], "edit": patient_market}
RETURN = {"scenarios": ["reconnecting-seat"]}


def judged(folder, switches, **options):
    return certify_market(folder, switches, select=["seats", "results.scores"], **options)


def result_of(report, check_id):
    return next(result for result in report.checks if result.id == check_id)


@pytest.mark.long
@pytest.mark.parametrize(
    CASE_FIELDS,
    [
        trips("seats.wrong-moves", "fail", "first-only lets-nan-in", "`buy[1]` set to NaN, the results", **MOVES),
        trips("seats.wrong-moves", "fail", "packed any-stall", "an action with byte 2", **MOVES),
        trips("seats.wrong-moves", "fail", "hoards", "an action 2,000 times", **MOVES),
        trips("seats.exploit", "warn", "words no-upper-bound", "with word 4 set to", **MOVES),
        trips("seats.reconnect", "warn", "no-return", "got HTTP 409", **RETURN),
        trips("seats.reconnect", "warn", "forgets-returners", "sent no more of the game", **RETURN),
        trips("seats.slow", "fail", "hates-dawdlers", "exited with status 1", scenarios=["slow-seat"]),
        trips(
            "seats.deaf",
            "fail",
            "bulky own-dice waits-for-seats",
            "never read, the game stopped making progress",
            scenarios=["deaf-seat"],
            timeout_seconds=1.5,
            jobs=1,
        ),
    ],
)
def test_a_fault_gives_one_finding(tmp_path, check_id, status, switches, says, options):
    report = judged(tmp_path, switches, **options)
    assert complaints(report) == {check_id: status}
    [finding] = result_of(report, check_id).findings
    assert says in finding.message


@pytest.mark.long
def test_a_game_that_hangs_up_on_every_wrong_move_is_sound_and_is_joined_again(tmp_path):
    scenarios = ["wrong-moves", "deaf-seat", "deaf-viewer", "reconnecting-seat"]
    report = judged(tmp_path, "hangs-up one-line bulky", scenarios=scenarios)
    assert (complaints(report), unchecked(report)) == ({}, {})
    # It has about a hundred. On a busy machine up to a third find no turn.
    assert int(result_of(report, "seats.wrong-moves").notes[0].split()[1]) >= 50
    assert all("went on past" in note for note in result_of(report, "seats.deaf").notes)
    assert not (tmp_path / "project" / CASES).exists()


@pytest.mark.long
def test_each_way_of_pestering_finds_its_fault(tmp_path):
    report = judged(tmp_path, "needs-no-hello retry-clock anyones-turn keeps-refusals", **PESTERING)
    assert complaints(report) == {"seats.stalling": "warn", "seats.out-of-turn": "warn", "seats.flood": "warn"}


@pytest.mark.long
def test_a_game_that_queues_early_moves_and_takes_one_answer_is_not_pestered(tmp_path):
    report = judged(tmp_path, "needs-no-hello first-only", **PESTERING)
    assert complaints(report) == {}
    assert [result_of(report, each).status for each in ("seats.stalling", "seats.flood")] == ["pass", "pass"]


@pytest.mark.long
def test_a_crash_is_shrunk_saved_and_repeated_by_the_printed_command(tmp_path):
    [finding] = result_of(judged(tmp_path, "any-stall", **MOVES), "seats.wrong-moves").findings
    message = json.loads(finding.exhibits[0].text)
    assert not -4 <= message["buy"][0] < 4
    option, name = shlex.split(finding.reproduce)[-2:]
    assert option == "--scenario"
    again = judged(tmp_path, "any-stall", scenarios=[name])
    assert [episode.name for episode in again.episodes] == [name]
    assert result_of(again, "seats.wrong-moves").findings[0].message == finding.message
    assert result_of(judged(tmp_path, "", scenarios=[name]), "seats.wrong-moves").status == "pass"


@pytest.mark.long
def test_a_project_that_cannot_take_the_case_still_gets_its_finding(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project" / CASES).write_text("in the way")
    [finding] = result_of(judged(tmp_path, "turn-or-die", **MOVES), "seats.wrong-moves").findings
    assert "of another seat, on its turn" in finding.message
    assert f"It was not saved, because {CASES} cannot be written" in finding.remedy


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ('{"format": 1, "chan', "is damaged: Invalid JSON"),
        ('{"format": 1, "changes": [{"slot": -1}]}', "is damaged at `changes[0].slot`"),
        ('{"format": 2}', "has format 2, which needs a newer"),
        ('{"format": 1, "changes": [{"slot": 5, "shape": "text", "how": "twice", "what": ""}]}', "needs seat 5"),
    ],
)
def test_a_damaged_case_is_named(tmp_path, content, says):
    (folder := tmp_path / "project" / CASES).mkdir(parents=True)
    (folder / "old.json").write_text(content)
    reason = unchecked(judged(tmp_path, "", scenarios=["saved-old"]))["seats.wrong-moves"]
    assert f"{CASES}/old.json {says}" in reason
