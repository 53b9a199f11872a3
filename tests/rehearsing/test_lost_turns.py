"""Seats whose actions do not count, and players that never arrive, on evidence written by hand."""

import json

import pytest

from coworld_author.analysis.causes import crash_remedy
from coworld_author.analysis.logs import count_trouble
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import EpisodeRecord, ProgramRecord, Traffic
from coworld_author.manifest.settings import GameSettings
from coworld_author.profile import resolve_profile
from tests.rehearsing.scripts import Run, sent, to, turns

RULES_CRASH = 'Traceback (most recent call last):\n  File "/app/rules.py", line 67, in step\nAttributeError: no gett\n'
LIBRARY_TRACE = 'Traceback (most recent call last):\n  File "/v/site-packages/ws.py", line 5, in read\nEOFError\n'


@pytest.fixture
def run(tmp_path):
    return Run(tmp_path)


def write_game_log(folder, text):
    (folder / "logs").mkdir()
    (folder / "logs/game.stdout.log").write_text(text)


def answered(answer, count=6):
    """Seat 1 bids on each turn, and gets this answer."""
    return [line for pot in range(count) for line in turns([pot]) + to(1, **answer)]


@pytest.mark.parametrize(
    ("log", "counts"),
    [
        ("seat 0 played 100 fallback actions", {"fallback": 100}),
        ("seat 12 timed out on turn 40; falling back", {"timeout": 1, "fallback": 1}),
        ("turn 40 fallback for seat 3\nplayer 7 timeout", {"fallback": 1, "timeout": 1}),
        ('{"fallbacks": [2, 31], "timeoutCount": 4}', {"fallback": 31, "timeout": 4}),
        ("seat 1 timed out 12 times", {"timeout": 12}),
        ("fallbacks=1\nfallbacks=2\nfallbacks=2", {"fallback": 2}),
        ("seat 0 fell back\nseat 0 fell back\nseat 0: 2 fallbacks", {"fallback": 2}),
        ("seat 0 hit the 30 s timeout", {"timeout": 1}),
        ("Bot 7 falls back\nclosed with 1006 timeout", {"fallback": 1, "timeout": 1}),
        ("turn=4 fallback=true", {"fallback": 1}),
        ("seat 1: illegal action\nconnection refused", {"refusal": 1}),
        ("0 fallbacks, 0 timeouts\n0 fallback actions\nno fallback was used\ninvalid_actions=0", {}),
        ('{"timeout": 30, "fallback": "pass", "max_timeouts": 5, "turn_timeout_seconds": 60}', {}),
        ("fallback=random turnTimeoutMs=5000 timeout_ticks=90\nwaiting, with a timeout of 5 s", {}),
    ],
)
def test_a_log_is_read_for_how_many_turns_were_lost(log, counts):
    assert count_trouble(log, resolve_profile(None, GameSettings()))[0] == counts


@pytest.mark.parametrize(
    ("log", "status"),
    [
        ("finished after 100 turns\nseat 0 played 100 fallback actions", "warn"),
        ("seat 0 timed out\n" * 3 + "finished after 1200 turns", "pass"),
        ("seat 0 timed out\n" * 3 + "finished after 12 turns", "warn"),
        ("seat 0: 5 fallbacks out of 1200", "pass"),
        ("seat 0: 5 fallbacks out of 8\nstopped at tick 9000", "warn"),
        ("".join(f"seat {slot} will fall back to passing\n" for slot in range(8)) + "turn 8", "pass"),
        ("no LLM endpoint; falling back\n" * 20 + "turn 20", "pass"),
        ("seat 0 timed out\n" * 4, "unchecked"),
        ("seat 0 timed out\n" * 40, "warn"),
    ],
)
def test_lost_turns_are_judged_by_their_share(run, tmp_path, log, status):
    write_game_log(tmp_path / run.episode("ordinary").name, log)
    assert run.statuses("logs.timeouts") == status


def test_turns_that_two_logs_report_are_one_finding(run, tmp_path):
    folder = tmp_path / run.episode("ordinary").name
    write_game_log(folder, "seat 0 played 12 fallback actions in 12 turns")
    (folder / "logs/policy_agent_0.log").write_text("my action was refused\n" * 12)
    (finding,) = run.judged("logs.timeouts")["logs.timeouts"].findings
    assert finding.message == "The game's log reports repeated fallbacks."


@pytest.mark.parametrize(
    ("script", "status"),
    [
        (answered({"kind": "illegal_move"}), "warn"),
        (answered({"type": "error", "message": "pick a chest"}), "warn"),
        (answered({"type": "ack", "error": None}), "pass"),
        (answered({"kind": "ack", "last": {"rejected": True}}), "warn"),
        (answered({"kind": "ack", "rejected": False, "invalid_moves": 1, "chat": ["illegal!"]}), "pass"),
        (answered({"kind": "illegal_move"}, 3) + turns(range(20)), "pass"),
        (to(1, help="Illegal bids lose") + answered({"help": "Illegal bids lose"}), "pass"),
    ],
)
def test_a_seat_whose_actions_are_mostly_refused_warns(run, script, status):
    run.episode("ordinary", script)
    assert run.statuses("players.act") == status


def test_what_a_silent_seat_is_told_too_is_no_refusal(run):
    news = {"kind": "vote", "outcome": "rejected"}
    run.episode("ordinary", answered(news))
    run.episode("silent", to(1, **news), scores=(9, 0), roles={1: "silent"})
    assert run.statuses("players.act") == "pass"


@pytest.mark.parametrize(("idle_replay", "status"), [({"bids": [1, 0]}, "warn"), ({"bids": [1, 9]}, "pass")])
def test_actions_that_are_dropped_without_a_word_show_against_the_silent_seat(run, idle_replay, status):
    script = turns(range(5))
    run.episode("ordinary", script, seed=7, replay={"bids": [1, 0]})
    unanswered = [line for line in script if line[:2] != (1, "seat")]
    run.episode("silent", unanswered, seed=7, replay=idle_replay, roles={1: "silent"})
    assert run.statuses("players.act") == status


def test_seats_that_only_register_are_sound(run):
    shown = [line for line in turns(range(5)) if line[1] == "game"]
    run.episode("ordinary", sent(0, style=4) + sent(1, style=5) + shown, seed=7)
    run.episode("silent", sent(0, style=4) + shown, seed=7, roles={1: "silent"})
    assert run.statuses("players.act") == "pass"


def test_a_player_that_exits_without_connecting_fails_alone_and_blocks_the_rest(run):
    for kinds in ("smoke", "ordinary", "variant league", "silent"):
        record = run.episode(
            kinds, to(1, kind="lobby"), ending="player-crashed", roles={1: "silent"} if kinds == "silent" else {}
        )
        record.seats[0].program = ProgramRecord(exit_code=0)
        record.seats[0].traffic = None if kinds == "smoke" else Traffic()
    blocked = ["players.exit", "variants.league", "contract.finishes", "seats.silent", "results.schema"]
    results = run.judged("players.act", *blocked)
    (finding,) = results["players.act"].findings
    assert (finding.severity, finding.message) == (
        "fail",
        "Seat 0 (baseline) never connected, and exited with status 0.",
    )
    assert [results[check_id].blocked_by for check_id in blocked] == [["players.act"]] * len(blocked)


@pytest.mark.parametrize(
    ("reason", "log", "status"),
    [
        ("the episode ended", "finished after 20 turns", "pass"),
        ("turn_timeout", "", "warn"),
        ("the episode ended", "finished after 20 turns\nseat 0 played 20 fallback actions", "warn"),
    ],
)
def test_file_players_that_are_all_killed_warn_only_with_a_sign_of_a_hang(
    run, tmp_path, monkeypatch, reason, log, status
):
    monkeypatch.setattr("coworld_author.judge.declaration.Case.game_hosted", True)
    folder = tmp_path / run.episode("ordinary").name
    players = [{"slot": slot, "state": "exited", "exit_code": -9, "reason": reason} for slot in range(2)]
    (folder / "player_status.json").write_text(json.dumps({"players": players}))
    write_game_log(folder, log)
    assert run.statuses("players.exit") == status


@pytest.mark.parametrize(
    ("ending", "exit_code", "log", "remedy"),
    [
        ("game-exited", 1, RULES_CRASH, "Mend the game's Python crash at /app/rules.py:67: AttributeError: no gett"),
        ("stalled", None, RULES_CRASH + LIBRARY_TRACE, "Mend the game's Python crash at /app/rules.py:67"),
        ("game-exited", 139, LIBRARY_TRACE + "turn 4", "The game was killed by SIGSEGV"),
        ("game-exited", 2, "no such map", "The game gave up by itself"),
        ("stalled", None, LIBRARY_TRACE, ""),
        ("game-exited", 0, "done", ""),
    ],
)
def test_a_remedy_points_at_the_crash_when_there_is_one(tmp_path, ending, exit_code, log, remedy):
    write_game_log(tmp_path, log)
    found = crash_remedy(Episode(tmp_path, EpisodeRecord(name="one", ending=ending, game={"exit_code": exit_code})))
    assert found.startswith(remedy) if remedy else not found
