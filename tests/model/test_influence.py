"""What the model's replies may explain is not blamed on the game or its players."""

import pytest

from coworld_author.evidence.hosted_record import SIDECAR_LOG
from coworld_author.evidence.model_calls import MODEL_CALLS, ModelCall
from tests.rehearsing.scripts import Run, to, to_all, turns
from tests.scores.model import Certification, Game


def write_calls(folder, *calls):
    lines = (ModelCall(**{"status": 200, **call}).model_dump_json() + "\n" for call in calls)
    (folder / MODEL_CALLS).write_text("".join(lines))


@pytest.mark.parametrize(
    ("first", "second", "status"),
    [
        ({"source": "endpoint", "reply": "a"}, {"source": "endpoint", "reply": "b"}, "unchecked"),
        ({"source": "schema", "reply": "a"}, {"status": None}, "unchecked"),
        ({"source": "endpoint", "reply": "a"}, {"source": "recording", "reply": "a"}, "fail"),
        ({"source": "sample", "reply": "a"}, {"source": "sample", "reply": "b"}, "fail"),
    ],
)
def test_an_opening_is_blamed_on_the_seed_unless_the_model_may_have_changed_it(tmp_path, first, second, status):
    run = Run(tmp_path)
    for start, call in ((0, first), (50, second)):
        board = list(range(start, start + 20))
        record = run.episode("seeded", to_all(board=board) + turns(board[:3]), seed=7, scores=(start, 1))
        write_calls(tmp_path / record.name, call)
    assert run.statuses("seed.repeats") == status


@pytest.mark.parametrize(("seat", "status"), [(1, "unchecked"), (0, "warn")])
def test_refused_moves_are_not_blamed_on_a_player_that_had_them_from_the_model(tmp_path, seat, status):
    run = Run(tmp_path)
    record = run.episode("ordinary", [line for pot in range(6) for line in turns([pot]) + to(1, kind="illegal_move")])
    write_calls(tmp_path / record.name, {"caller": seat, "seat": seat, "source": "schema"})
    assert run.statuses("players.act") == status


@pytest.mark.parametrize(("source", "status"), [("schema", "unchecked"), ("plain", "warn")])
def test_an_idle_seat_that_beats_made_up_moves_shows_nothing(tmp_path, source, status):
    run = Certification(tmp_path, Game(lambda play: [-points for points in play.points]))
    for results in tmp_path.rglob("results.json"):
        write_calls(results.parent, {"seat": 0, "source": source})
    assert run.judged()[1].status == status


def test_a_hosted_game_that_a_model_answered_is_not_blamed_for_its_opening(tmp_path):
    run = Run(tmp_path)
    for start in (0, 50):
        board = list(range(start, start + 20))
        record = run.episode("seeded", to_all(board=board) + turns(board[:3]), seed=7, scores=(start, 1))
        (tmp_path / record.name / "logs").mkdir()
        (tmp_path / record.name / SIDECAR_LOG).write_text('POST https://model.test/v1/messages "HTTP/1.1 200 OK"')
    assert run.statuses("seed.repeats") == "unchecked"
