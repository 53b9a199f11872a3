"""Real games, through the headless mode and the real server."""

import json
import shutil
import signal
import subprocess
import sys

import pytest

from coworld_author import UsageError, balance, load_report, new_project, render, verify_evidence
from coworld_author.evidence.study import STUDY_ROWS
from tests.balancing.games import (
    add_player,
    count_rows,
    edit,
    edit_manifest,
    project_in,
    rows_in,
    slow_project,
    undisturbed_study,
)
from tests.balancing.made_up import said
from tests.scaffolding.upgrades import saved_project
from tests.support.command_line import run, start, wait_for
from tests.support.specimen import REPOSITORY, complaints, unchecked, write_project

pytestmark = pytest.mark.slow

SHARE = "share = self.chests[pick] / crowds[pick]"


def study(project, *players, out="out", **options):
    options = {"runtime": "process", "timeout_seconds": 20, **options}
    return balance(project, players, output_dir=project.parent / out, **options)


@pytest.fixture
def project(tmp_path):
    return project_in(tmp_path / "game")


@pytest.mark.long
def test_a_fresh_scaffold_is_clean_and_its_folder_is_judged_again_alike(tmp_path):
    new_project(tmp_path / "game")
    done = run("balance", "game", "--runtime", "process", "--strict", "-o", "out", cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    assert "Does a seat have an edge?  balance.seats: pass" in done.stdout
    report = load_report(tmp_path / "out")
    assert [roster.seats for roster in report.balance.rosters] == [2, 3, 4]
    assert report.balance.episodes == report.balance.headless_episodes == count_rows(tmp_path / "out")
    linked = [odd for odd in report.balance.oddest if len(set(odd.players)) == 1]
    by_name = {episode.name: episode.scores for episode in report.episodes}
    assert linked and all(by_name[odd.name] == odd.scores for odd in linked)

    again = verify_evidence(tmp_path / "out", output_dir=tmp_path / "copy")
    assert (again.checks, again.balance) == (report.checks, report.balance)
    with (tmp_path / "copy" / STUDY_ROWS).open("a") as rows:
        rows.write("\n")
    assert STUDY_ROWS in run("verify", "--evidence", tmp_path / "copy").stderr


@pytest.mark.long
@pytest.mark.parametrize(
    ("kind", "player_runtime", "shape"),
    [
        ("talk", "platform-hosted", "dealt teams"),
        ("talk", "game-hosted", "dealt teams"),
        ("realtime", "platform-hosted", "free-for-all"),
        ("example", "platform-hosted", "free-for-all"),
    ],
)
def test_every_kind_plays_the_servers_game_headless(tmp_path, kind, player_runtime, shape):
    project = tmp_path / "game"
    if kind == "example":
        shutil.copytree(REPOSITORY / "example_game", project)
    else:
        new_project(project, kind=kind, player_runtime=player_runtime)
    if kind == "realtime":
        edit_manifest(project, lambda manifest: manifest["variants"][0]["game_config"].update(ticks=120))
    report = study(project, seats=[5 if kind == "talk" else 2], episodes=200 if kind == "talk" else 80)
    assert complaints(report) == {}, render(report)
    assert (report.check("balance.headless").status, report.balance.shape) == ("pass", shape)
    assert report.balance.episodes == report.balance.headless_episodes
    scores = {each.name.partition(" ")[2]: each.value for each in reversed(report.balance.scores_by_player)}
    assert scores["(idle)"] == 0 < scores["(misses half)"]


def test_a_seed_is_played_with_no_guest_and_then_with_the_guest_in_each_seat(tmp_path):
    study(project_in(tmp_path / "game", seats="3"), select="balance.idle", episodes=24)
    rows = [row for row in rows_in(tmp_path / "out") if row["match"] == "idle"]
    assert [row["players"].index("baseline (idle)") for row in rows[1:4]] == [0, 1, 2]
    assert set(rows[0]["players"]) == {"baseline"}
    assert len({row["seed"] for row in rows[:4]}) == 1 and rows[4]["seed"] != rows[0]["seed"]
    assert not any(row["match"] == "seats-3" for row in rows_in(tmp_path / "out"))


@pytest.mark.long
@pytest.mark.parametrize(
    ("file", "old", "new", "check"),
    [
        ("game/rules.py", "round(coins, 2) for coins in self.coins", "self.chests[n] for n in (0, 1)", "balance.skill"),
        ("game/rules.py", SHARE, f"{SHARE} - 12", "balance.idle"),
        ("game/rules.py", SHARE, f"{SHARE} + seat", "balance.seats"),
    ],
    ids=["pure-luck", "pays-idlers", "seat-bias"],
)
def test_a_real_game_with_a_fault_of_balance_gets_that_one_warning(project, file, old, new, check):
    edit(project, file, old, new)
    edit_manifest(project, lambda manifest: manifest["variants"][0]["game_config"].update(idle_after_missed_turns=1))
    report = study(project)
    assert (complaints(report), report.exit_code(), report.exit_code(strict=True)) == ({check: "warn"}, 0, 1)


@pytest.mark.long
def test_the_server_weakens_a_seat_as_the_headless_mode_does(project):
    quick = {"turn_timeout_seconds": 1, "idle_after_missed_turns": 9}
    edit_manifest(project, lambda manifest: manifest["variants"][0]["game_config"].update(quick))
    report = study(project, episodes=9, select="balance.idle", headless=False, out="served", jobs=3)
    study(project, episodes=9, select="balance.idle")
    assert (report.balance.episodes, report.balance.headless_episodes) == (9, 0)
    assert rows_in(project.parent / "served") == rows_in(project.parent / "out")
    kept = {episode.name for episode in report.episodes}
    assert kept == {odd.name for odd in report.balance.oddest} == {p.name for p in project.glob("../served/episodes/*")}


@pytest.mark.long
def test_a_project_of_the_first_release_is_lent_the_headless_mode(tmp_path):
    project = saved_project(tmp_path)
    report = study(project, episodes=60)
    assert not (project / "plumbing/headless.py").exists()
    assert (report.check("balance.headless").status, complaints(report)) == ("pass", {})
    assert report.balance.headless_episodes == report.balance.episodes


@pytest.mark.long
def test_each_seat_has_a_memory_of_its_own(project):
    add_player(project, "counter", "MOVES = []\ndef counter(view):\n    MOVES.append(1)\n    return (len(MOVES) % 5)")
    report = study(project, baseline="counter", episodes=20)
    assert (report.check("balance.headless").status, report.balance.baseline) == ("pass", "counter")


@pytest.mark.long
@pytest.mark.trips("balance.headless")
def test_a_headless_mode_that_plays_another_game_is_not_used(project):
    edit(project, "plumbing/headless.py", "config.seed, config.rules)", "config.seed + 1, config.rules)")
    report = study(project, episodes=2, select=["balance.headless"])
    assert (complaints(report), report.balance.headless_episodes) == ({"balance.headless": "warn"}, 0)
    assert "headless  [" in report.check("balance.headless").findings[0].exhibits[0].text


@pytest.mark.long
def test_a_headless_mode_that_weakens_nobody_is_blamed_and_the_game_is_not(project):
    edit(project, "plumbing/headless.py", 'wanted.get("leaves_after", float("inf"))', "1000")
    edit_manifest(project, lambda manifest: manifest["variants"][0]["game_config"].update(turn_timeout_seconds=0.3))
    assert complaints(study(project, episodes=1, select="balance.headless")) == {"balance.headless": "warn"}


@pytest.mark.long
def test_a_player_that_draws_its_own_chance_leaves_the_headless_mode_unconfirmed(project):
    add_player(project, "dice", "import random\ndef dice(view):\n    return random.randrange(5)")
    edit_manifest(project, lambda manifest: manifest["variants"][0]["game_config"].update(turns=20))
    report = study(project, episodes=30)
    assert complaints(report) == {} and "--no-headless" in unchecked(report)["balance.headless"]
    study(project, episodes=30, out="again", jobs=1)
    assert rows_in(project.parent / "again") == rows_in(project.parent / "out")


@pytest.mark.long
def test_a_player_that_is_a_program_of_its_own_is_left_to_the_server(project):
    def add(manifest):
        code = "import sys; sys.argv[1:] = ['act']; import plumbing.player as p; p.main()"
        manifest["player"].append({**manifest["player"][0], "id": "other", "run": ["python", "-c", code]})

    edit_manifest(project, add)
    report = study(project, episodes=15)
    assert complaints(report) == {} and "could not play other" in said(report, "balance.headless")
    assert report.balance.episodes - report.balance.headless_episodes == 3


@pytest.mark.long
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("1 / 0", "ZeroDivisionError at rules.py"),
        ("__import__('os')._exit(7)", "exited with status 7"),
        ("__import__('time').sleep(600)", "no result within 10 s"),
    ],
)
def test_a_rare_fault_costs_only_its_own_episode(project, made_once, fault, words):
    ten = {"episodes": 10, "select": "balance.episodes"}
    sound = rows_in(made_once("ten-episodes", lambda folder: study(project_in(folder / "game"), **ten)) / "out")
    seed = sound[5]["seed"]
    broken = f"        if seed == {seed}:\n            {fault}\n        self.last_turn:"
    edit(project, "game/rules.py", "        self.last_turn:", broken)
    report = study(project, **ten, timeout_seconds=10)
    (finding,) = report.check("balance.episodes").findings
    assert words in finding.message and f"under seed {seed}" in finding.message
    assert finding.episode and (project.parent / "out/episodes" / finding.episode).is_dir()
    assert [row for row in rows_in(project.parent / "out") if row["scores"]] == sound[:5] + sound[6:]


def test_a_game_that_never_starts_is_not_judged(tmp_path):
    report = study(write_project(tmp_path / "game", "dies-at-start"), seats=[2], select="balance.episodes")
    assert (report.exit_code(), report.balance.episodes) == (3, 6)
    assert "No episode of the study ended with scores" in report.obstacle


def test_a_broken_manifest_fails_with_its_cause(project):
    edit_manifest(project, lambda manifest: manifest["game"].pop("config_schema"))
    assert complaints(study(project)) == {"manifest.shape": "fail"}


@pytest.mark.long
def test_a_supplied_file_plays_a_game_hosted_game_through_the_server(tmp_path):
    project = project_in(tmp_path / "game", player_runtime="game-hosted")
    (tmp_path / "mine.py").write_text("def act(view):\n    return 'pass'\n")
    study(project, tmp_path / "mine.py", episodes=12, select="balance.skill")
    rows = [row for row in rows_in(tmp_path / "out") if str(tmp_path / "mine.py") in row["players"]]
    assert [row["scores"].index(0) for row in rows] == [0, 1]


@pytest.mark.long
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_study_goes_on_to_the_rows_of_one_that_was_not(tmp_path, made_once, stop):
    project, out = slow_project(tmp_path / "game"), tmp_path / "out"
    with start("balance", project, "--runtime", "process", "-o", out) as first:
        wait_for(lambda: count_rows(out) > 20)
        first.send_signal(stop)
        printed, _ = first.communicate()
    if stop == signal.SIGINT:
        assert first.returncode == 3 and "The study goes on" in " ".join(printed.split())
        assert load_report(out).balance.episodes == count_rows(out)
    kept = (out / STUDY_ROWS).read_text()
    (out / STUDY_ROWS).write_text(kept + '{"episode": "seats-2.')
    done = run("balance", project, "--runtime", "process", "-o", out)
    assert "Going on from" in done.stderr and "Trying the headless" not in done.stderr
    assert (out / STUDY_ROWS).read_text().startswith(kept[: kept.index("\n", len(kept) // 2)])
    whole = undisturbed_study(made_once)
    assert rows_in(out) == rows_in(whole)
    assert load_report(out).balance == load_report(whole).balance


@pytest.mark.long
def test_a_study_of_changed_rules_starts_again_but_a_waiver_changes_nothing(project):
    arguments = ("balance", project, "--runtime", "process", "-n", "12", "-o", project / "out")
    run(*arguments)
    edit(project, "coworld-author.toml", "[process]", '[[waiver]]\ncheck = "balance"\nreason = "Known."\n[process]')
    assert "Going on from 12 episodes" in run(*arguments).stderr
    before = rows_in(project / "out")
    edit(project, "game/rules.py", "MOST_COINS = 12", "MOST_COINS = 20")
    assert "That one is now in" in run(*arguments).stderr
    assert len(before) == len(rows_in(project / "out")) and before != rows_in(project / "out")
    edit(project, "game/rules.py", "MOST_COINS = 20", "MOST_COINS = 12")
    assert "Going on from 12 episodes" in run(*arguments).stderr and before == rows_in(project / "out")


@pytest.mark.long
def test_edited_rows_are_refused_and_kept(project):
    study(project, episodes=12)
    lines = (project.parent / "out" / STUDY_ROWS).read_text().splitlines(keepends=True)
    for name, damaged in {"cut": lines[1:], "odd": ["{}\n", *lines], "doubled": lines * 2}.items():
        rows = shutil.copytree(project.parent / "out", project.parent / name) / STUDY_ROWS
        rows.write_text(edited := "".join(damaged))
        report = study(project, episodes=24, out=name)
        assert (report.exit_code(), rows.read_text()) == (3, edited) and "delete it to start again" in report.obstacle


@pytest.mark.long
def test_a_spent_budget_leaves_questions_open_and_says_how_to_go_on(tmp_path):
    project = write_project(tmp_path / "game")
    done = run("balance", project, "--runtime", "process", "--budget-seconds", "12", "--seats", "2", "--format", "json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["verdict"]) == (0, "partial")
    assert f"--output-dir {report['output_dir']} to go on" in done.stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"seats": [9]}, "cannot have 9 seats"),
        ({"baseline": "nobody"}, "not a player"),
        ({"variant": "nothing"}, "no variant named"),
        ({"budget_seconds": -1}, "above 0"),
        ({"scheduler": "http://localhost:8787/status"}, "scheduler's address"),
        ({"scheduler": "127.0.0.1:9", "secret_env": {"KEY": "hush"}}, "Secrets are not sent"),
        ({"scheduler": "127.0.0.1:9", "model": "http://127.0.0.1:9/v1"}, "Secrets are not sent"),
    ],
)
def test_wrong_arguments_are_refused_before_anything_is_written(project, options, words):
    with pytest.raises(UsageError, match=words):
        study(project, **options)
    assert not (project.parent / "out").exists()


@pytest.mark.long
def test_nothing_of_dask_is_imported_without_a_scheduler(project):
    code = (
        f"import sys, coworld_author; coworld_author.balance({str(project)!r}, runtime='process', episodes=4); "
        "print([name for name in ('dask', 'distributed', 'tornado') if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.long
def test_the_headless_mode_runs_in_the_games_image(project, docker_engine):
    report = study(project, runtime="docker", episodes=60, timeout_seconds=60)
    study(project, episodes=60, out="processes")
    assert (report.check("balance.headless").status, report.balance.headless_episodes) == ("pass", 60)
    assert rows_in(project.parent / "out") == rows_in(project.parent / "processes")
