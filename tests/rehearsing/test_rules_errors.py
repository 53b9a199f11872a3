"""An exception in the rules is the game's fault, and costs no player a finding."""

import pytest

from coworld_author.evidence.episode import GAME_STDOUT
from tests.rehearsing.scripts import Run, to, turns

DECLARED = "error in the game's rules: validate raised an exception\n"
SLIP = "AttributeError: 'dict' object has no attribute 'gett'"
REFUSED = (turns([1]) + to(0, kind="error", message="invalid action")) * 5
FALLBACKS = "seat 0 played 5 fallback actions\n"
BLAMING = ("logs.exceptions", "logs.timeouts", "players.act")
NIM = "Traceback (most recent call last)\n/app/rules.nim(40) step\nError: unhandled exception: index 9 [IndexDefect]\n"


def trace(summary=SLIP, line=67):
    return (
        f'Traceback (most recent call last):\n  File "/app/game/rules.py", line {line}, in validate\n    x\n{summary}\n'
    )


def played(folder, *episodes, edit=lambda document: None):
    run = Run(folder, edit)
    for kinds, script, log in episodes:
        roles = {} if kinds in ("smoke", "ordinary") else {0: kinds}
        file = folder / run.episode(kinds, script, roles=roles).name / GAME_STDOUT
        file.parent.mkdir()
        file.write_text(f"{log}finished\n")
    return run


@pytest.mark.trips("logs.exceptions")
@pytest.mark.parametrize(
    "log",
    [
        DECLARED + trace(),
        f"{DECLARED}{trace('KeyError: 1', 3)}\nDuring handling of the above\n\n{trace()}",
        trace() * 5,
    ],
    ids=["declared", "chained", "repeated"],
)
def test_an_error_on_the_baselines_moves_is_one_failure_that_blames_no_player(tmp_path, log):
    log += FALLBACKS
    run = played(tmp_path, ("smoke", [], log), ("ordinary", REFUSED, log), ("malformed", REFUSED, log))
    results = run.judged(*BLAMING)
    (finding,) = [finding for result in results.values() for finding in result.findings]
    assert (finding.severity, finding.slot, finding.also_in) == ("fail", None, ["ordinary-1"])
    assert "game's rules" in finding.message and SLIP in finding.message
    assert "/app/game/rules.py:67" in finding.remedy and finding.exhibits[0].text == trace().rstrip()
    assert results["players.act"].blocked_by == results["logs.timeouts"].blocked_by == ["logs.exceptions"]


def test_with_no_trace_the_same_refusals_are_the_players(tmp_path):
    assert played(tmp_path, ("ordinary", REFUSED, FALLBACKS)).statuses(*BLAMING) == "pass warn warn"


def test_a_game_in_another_language_is_judged_alike(tmp_path):
    assert played(tmp_path, ("ordinary", REFUSED, NIM * 5)).statuses(*BLAMING) == "fail unchecked unchecked"


@pytest.mark.parametrize(("log", "status"), [(DECLARED + trace(), "fail"), (trace() * 5 + FALLBACKS, "warn")])
def test_beside_a_silent_seat_only_the_games_own_word_fails_it(tmp_path, log, status):
    assert played(tmp_path, ("smoke", [], ""), ("silent", REFUSED, log)).statuses("logs.exceptions") == status


@pytest.mark.parametrize("kind", ["malformed", "wrong-moves"])
def test_an_error_that_only_our_moves_provoke_warns(tmp_path, kind):
    run = played(tmp_path, ("smoke", [], ""), (kind, REFUSED, DECLARED + trace()))
    (finding,) = run.judged("logs.exceptions")["logs.exceptions"].findings
    assert finding.severity == "warn" and "game's rules" in finding.message and SLIP in finding.exhibits[0].text


@pytest.mark.parametrize(
    ("script", "log"),
    [
        (turns([1, 2, 3, 4]), trace() * 5),
        (REFUSED, trace("IllegalMove: the bid is too high") * 5),
        (REFUSED, trace()),
        (REFUSED, f"no {DECLARED}turn 1\n{trace()}"),
    ],
    ids=["no turn is lost", "the game's way to refuse", "once only", "declared of something else"],
)
def test_a_trace_that_a_sound_game_may_log_only_warns(tmp_path, script, log):
    assert played(tmp_path, ("ordinary", script, log)).statuses("logs.exceptions") == "warn"


@pytest.mark.parametrize("summary", ["KeyError: 'north'", "IndexError: list index out of range"])
def test_a_game_may_refuse_a_random_baselines_moves_by_a_lookup_that_fails(tmp_path, summary):
    log = f"refused a move\n{trace(summary)}" * 5
    assert played(tmp_path, ("ordinary", REFUSED, log)).statuses("logs.exceptions") == "warn"


def test_a_game_that_falls_back_from_a_model_may_log_why(tmp_path):
    def ask_for_a_model(document):
        document["player"][0]["env"] = {"COWORLD_LLM_ENABLED": "true"}

    log = trace("TypeError: 'NoneType' object is not subscriptable") * 5 + FALLBACKS
    assert played(tmp_path, ("ordinary", REFUSED, log), edit=ask_for_a_model).statuses("logs.exceptions") == "warn"
