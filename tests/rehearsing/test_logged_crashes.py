"""Traces that wrong moves leave in the log of a game that plays on."""

import pytest

from coworld_author.evidence.episode import GAME_STDOUT
from tests.rehearsing.scripts import Run

NOT_JSON, BINARY = (203, "ValueError: not JSON"), (203, "KeyError: 'text'")
INFINITY, NAN = (110, "OverflowError: infinity"), (119, "ValueError: NaN")


def warnings(folder, *episodes):
    run = Run(folder)
    run.episode("smoke")
    for role, crashes in episodes:
        log = folder / run.episode(role, roles={0: role}).name / GAME_STDOUT
        log.parent.mkdir(exist_ok=True)
        trace = 'Traceback (most recent call last):\n  File "/app/game.py", line {}, in act\n    read()\n{}\nplaying\n'
        log.write_text("".join(trace.format(*crash) for crash in crashes))
    return [
        finding.message.partition("crash: ")[2] for finding in run.judged("logs.exceptions")["logs.exceptions"].findings
    ]


def test_many_wrong_moves_give_one_warning_beside_that_of_malformed_messages(tmp_path):
    wrong = [("wrong-moves", crashes) for crashes in ([BINARY], [BINARY, INFINITY], [NAN])]
    assert warnings(tmp_path, ("malformed", [NOT_JSON]), *wrong) == [NOT_JSON[1], INFINITY[1]]


def test_a_crash_that_only_a_wrong_move_causes_is_reported(tmp_path):
    assert warnings(tmp_path, ("malformed", []), ("wrong-moves", [NAN])) == [NAN[1]]


@pytest.mark.parametrize(("file", "status"), [("/site-packages/ws.py", "pass"), ("/app/game.py", "warn")])
def test_a_handshake_that_was_lost_is_a_crash_only_in_the_games_own_code(tmp_path, file, status):
    run = Run(tmp_path)
    log = tmp_path / run.episode("smoke").name / GAME_STDOUT
    log.parent.mkdir()
    trace = f'  File "{file}", line 7, in handshake\n    send()\nConnectionClosedError: no close frame\nplaying\n'
    log.write_text(f"Traceback (most recent call last):\n{trace}")
    assert run.statuses("logs.exceptions") == status
