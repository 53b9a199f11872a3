import json

import pytest

from coworld_author.report.record import CheckResult
from tests.secrets.tables import cards, complaints, judged, played, village


def test_half_of_a_surrogate_pair_can_be_saved_in_the_report(tmp_path):
    play = cards(
        lambda game, me: {"card": f"{game.cards[me]}\ud83d"}, lambda game: {"cards": [f"{c}\ud83d" for c in game.cards]}
    )
    result = judged(played(tmp_path, play), "[game]\nprivate_fields = ['$.card']")["fields"]
    saved = CheckResult.model_validate_json(result.model_dump_json())
    assert saved.status == "fail"
    assert "\\ud83d" in saved.findings[0].exhibits[0].text


@pytest.mark.parametrize("leaks", [False, True])
def test_a_path_to_any_depth_is_followed_past_a_very_deep_value(tmp_path, leaks):
    deep = json.loads('{"a":' * 150 + "1" + "}" * 150)
    evidence = played(tmp_path, village(lambda game: {"tree": deep, "roles": game.roles if leaks else None}), deals=2)
    result = judged(evidence, "[game]\nprivate_fields = ['$..role']")["fields"]
    assert result.status == ("fail" if leaks else "pass")


def test_a_secret_of_nobodys_does_not_pass_in_binary_frames(tmp_path):
    evidence = played(tmp_path, lambda game: game.turn(lambda _: b"\xff\x01deck", {"turn": 1}), deals=1)
    assert complaints(evidence, "[[game.secret]]\npath = '$.deck'\nowner = 'nobody'") == {"fields": "unchecked"}


@pytest.mark.parametrize("key", ["king's card", 'the "card"', "a\\b"])
def test_the_line_that_a_warning_offers_works_for_any_key(tmp_path, key):
    play = cards(
        lambda game, me: {"seats": [{"hp": 3, key: c if s == me else None} for s, c in enumerate(game.cards)]},
        lambda game: {"seats": [{"hp": 3, key: c} for c in game.cards]},
    )
    evidence = played(tmp_path, play)
    line = judged(evidence)["spectator"].findings[0].remedy.splitlines()[-1]
    assert complaints(evidence, f"[game]\n{line}") == {}


def after_a_welcome(seats_get, spectators_get):
    def play(table):
        table.turn(lambda me: {"type": "welcome", "card": 100 * table.seed + me}, {"type": "welcome"}, ())
        for turn in range(6):
            table.turn(lambda _, n=turn: seats_get or {"turn": n}, spectators_get or {"turn": turn})

    return play


@pytest.mark.parametrize(
    ("seats_get", "spectators_get", "fields", "spectator"),
    [(b"\xff\x01", None, "unchecked", "skip"), (None, b"\xff\x01", "unchecked", "skip"), (None, None, "pass", "pass")],
)
def test_a_json_welcome_does_not_answer_for_the_frames_after_it(tmp_path, seats_get, spectators_get, fields, spectator):
    evidence = played(tmp_path, after_a_welcome(seats_get, spectators_get), deals=3)
    results = judged(evidence, "[game]\nprivate_fields = ['$.card']")
    assert (results["fields"].status, results["spectator"].status) == (fields, spectator)


def test_a_heartbeat_in_plain_text_hides_nothing(tmp_path):
    def view(game, me):
        game.tell(me, "ping")
        return {"card": game.cards[me]}

    assert judged(played(tmp_path, cards(view)), "[game]\nprivate_fields = ['$.card']")["fields"].status == "pass"
