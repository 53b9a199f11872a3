"""`run`: its arguments, its batches and its verdicts."""

import asyncio
import json
import shlex
import signal

import pytest
from click.testing import CliRunner

from coworld_author.cli import main
from coworld_author.commands.run import run
from coworld_author.harness.live import LiveEpisode
from coworld_author.runtimes import containers
from tests.support.command_line import start, wait_for
from tests.support.specimen import complaints, write_project

SECRET = "a-key-that-nobody-may-see"


def with_an_idler(manifest):
    idler = {**manifest["player"][0], "id": "idler", "env": {"SPECIMEN": "random-baseline"}}
    manifest["player"].append(idler)
    manifest["certification"]["players"] = [{"player_id": "baseline"}, {"player_id": "idler"}]


def invoke(*arguments):
    return CliRunner().invoke(main, ["run", *map(str, arguments)], catch_exceptions=False)


def config_of(out, number):
    return json.loads((out / f"episodes/episode-{number:04d}/config.json").read_text())


@pytest.mark.slow
def test_a_batch_counts_the_seed_up_rotates_seats_and_ranks_players(tmp_path):
    project, out = write_project(tmp_path / "game", edit=with_an_idler), tmp_path / "out"
    report = run(project, variant="league", seed=40, rotate=True, runtime="process", output_dir=out)
    assert complaints(report) == {}
    assert [episode.players for episode in report.episodes] == [["baseline", "idler"], ["idler", "baseline"]]
    assert [(config_of(out, n)["seed"], config_of(out, n)["turns"]) for n in (1, 2)] == [(40, 12), (41, 12)]
    assert [seat["name"] for seat in config_of(out, 2)["players"]] == ["idler", "baseline"]
    first, second = (episode.scores for episode in report.episodes)
    assert {row.name: row.mean for row in report.by_player}["baseline"] == (first[0] + second[1]) / 2
    assert report.by_seat[0].mean == (first[0] + second[0]) / 2
    assert json.loads((out / "report.json").read_text())["by_player"][0]["episodes"] == 2


@pytest.mark.slow
def test_a_findings_command_plays_that_episode_again(tmp_path):
    project = write_project(tmp_path / "game", "player-crashes")
    report = run(project, episodes=9, jobs=3, runtime="process", output_dir=tmp_path / "out")
    assert complaints(report) == {"players.exit": "fail"}
    assert len(report.episodes) == 3, "a batch that cannot finish is given up"
    command = shlex.split(report.check("players.exit").findings[0].reproduce.replace("-0001", "-0007"))
    again = invoke(*command[2:], "-o", tmp_path / "again", "--format", "json")
    assert again.exit_code == 1
    assert [episode["name"] for episode in json.loads(again.stdout)["episodes"]] == ["episode-0007"]
    assert config_of(tmp_path / "again", 7)["seed"] == 5 + 6


@pytest.mark.slow
def test_a_secret_reaches_the_players_and_is_written_nowhere(tmp_path):
    project, out = write_project(tmp_path / "game", "prints-secret shows-environment"), tmp_path / "out"
    secrets = ["--secret-env", f"API_KEY={SECRET}", "--secret-env", f"SIGNING_KEY={SECRET}"]
    done = invoke(project, "--runtime", "process", *secrets, "-o", out)
    assert "key: <secret " in (out / "episodes/episode-0001/logs/policy_agent_0.log").read_text()
    assert "SIGNING_KEY" not in (out / "episodes/episode-0001/logs/game.stdout.log").read_text()
    assert SECRET not in done.output
    assert [path for path in tmp_path.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()] == []


@pytest.mark.slow
def test_game_hosted_seats_get_the_bytes_that_upload_would_send(tmp_path):
    project, out = write_project(tmp_path / "game", hosted=True), tmp_path / "out"
    script = "import sys\nprint('{} is thinking', file=sys.stderr)\n"
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/__main__.py").write_text(script.format("the folder") + "print(1)\n")
    (tmp_path / "mute.json").write_text(script.format("the file"))
    report = run(project, [tmp_path / "folder", tmp_path / "mute.json"], runtime="process", output_dir=out)
    logs = [(out / f"episodes/episode-0001/logs/policy_agent_{slot}.log").read_text() for slot in (0, 1)]
    assert logs == ["the folder is thinking\n", "the file is thinking\n"]
    assert [row.name for row in report.by_player] == [str(tmp_path / "folder"), str(tmp_path / "mute.json")]


def test_a_supplied_file_is_never_run_on_this_machine_unasked(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    project = write_project(tmp_path / "game", hosted=True)
    report = run(project, [project / "seat_file.py", "baseline"], output_dir=tmp_path / "out")
    assert (report.exit_code(), report.episodes) == (3, [])


def unsized(manifest):
    del manifest["variants"][0]["game_config"]["players"]


def bounded_seed(manifest):
    manifest["game"]["config_schema"]["properties"]["seed"]["maximum"] = 6


def seedless(manifest):
    del manifest["game"]["config_schema"]["properties"]["seed"], manifest["certification"]["game_config"]["seed"]


def uploaded(manifest):
    manifest["game"].update(version="1.0.0", runnable={"type": "game", "image": "game:1"})
    manifest["player"][0]["file"] = "sha256:" + "0" * 64


@pytest.mark.parametrize(
    ("arguments", "game", "says"),
    [
        ("a b c", {}, "3 players were given for 2 seats"),
        ("--run python", {}, "none was given"),
        ("baseline --run python", {}, "none was given"),
        ("mine --run 'python -m bot'", {}, "--run python --run -m --run bot"),
        ("seat_file.py", {}, "are images"),
        ("request.json", {}, "request.json does not exist"),
        ("''", {}, "empty argument"),
        ("mine --runtime process", {}, "cannot start the image mine"),
        ("--variant leauge", {}, "Did you mean league?"),
        ("--variant league", {"edit": unsized}, "how many seats"),
        ("--episodes 0", {}, "above 0"),
        ("--episodes 10000", {}, "at most 9999"),
        ("--episodes 3", {"edit": bounded_seed}, "refuses the seed 7"),
        ("--seed 3", {"edit": seedless}, "has no `seed`"),
        ("-n 2 --scenario episode-0003", {}, "episode-0001 to episode-0002"),
        ("seat_file.py", {"hosted": True}, "a single one is not repeated"),
        ("seat_file.py nowhere", {"hosted": True}, "nowhere does not exist"),
        ("seat_file.py link", {"hosted": True}, "is a symbolic link"),
        ("seat_file.py .", {"hosted": True}, "holds a symbolic link"),
        ("--run python", {"hosted": True}, "neither --run nor --secret-env"),
        ("--secret-env KEY=value", {"hosted": True}, "neither --run nor --secret-env"),
        ("", {"hosted": True, "edit": uploaded}, "coworld download"),
    ],
)
def test_wrong_arguments_are_refused_before_anything_is_written(tmp_path, monkeypatch, arguments, game, says):
    monkeypatch.chdir(write_project(tmp_path, **game))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    (tmp_path / "link").symlink_to("seat_file.py")
    done = invoke(".", *shlex.split(arguments), "-o", "out")
    assert (done.exit_code, (tmp_path / "out").exists()) == (2, False)
    assert says in done.stderr


def test_a_broken_manifest_is_a_failed_check(tmp_path):
    project = write_project(tmp_path, edit=lambda manifest: manifest.pop("variants"))
    report = run(project, ["anyone"], output_dir=tmp_path / "out")
    assert (complaints(report), report.episodes) == ({"manifest.shape": "fail"}, [])


@pytest.mark.long
def test_an_interrupted_batch_keeps_its_finished_episodes(tmp_path):
    out = tmp_path / "out"
    process = start("run", write_project(tmp_path / "game"), "-n", 500, "-j", 1, "--runtime", "process", "-o", out)
    wait_for((out / "episodes/episode-0002").exists)
    process.send_signal(signal.SIGINT)
    shown, progress = process.communicate(timeout=90)
    assert process.returncode == 3
    assert "[  1/500] episode-0001" in progress
    assert "baseline" in shown
    report = json.loads((out / "report.json").read_text())
    finished = [episode["name"] for episode in report["episodes"] if episode["ending"] == "finished"]
    assert report["verdict"] == "partial"
    assert report["by_seat"][0]["episodes"] == len(finished) >= 1
    assert all((out / "episodes" / name / "replay").exists() for name in finished)


@pytest.mark.slow
def test_an_interruption_while_an_episode_is_collected_does_not_spoil_it(tmp_path, monkeypatch):
    stop = LiveEpisode.stop

    async def interrupted(live):
        signal.raise_signal(signal.SIGINT)
        await asyncio.sleep(0.1)
        await stop(live)

    monkeypatch.setattr(LiveEpisode, "stop", interrupted)
    report = run(write_project(tmp_path), episodes=2, jobs=1, runtime="process", output_dir=tmp_path / "out")
    assert (report.exit_code(), complaints(report), report.by_seat[0].episodes) == (3, {}, 1)


@pytest.fixture
def player_image(docker_engine, specimen_image):
    """The specimen again, as an image whose own command starts a player that marks its log."""
    container = docker_engine.containers.create(specimen_image, ["sh", "-c", "echo own command; python player.py"])
    image = container.commit().id
    container.remove()
    yield image
    docker_engine.images.remove(image, force=True, noprune=True)


def seat_logs(out):
    return [path.read_text() for path in sorted(out.glob("episodes/episode-0001/logs/policy_agent_*.log"))]


def test_each_seat_can_have_an_image_with_its_own_command_or_the_bundled_one(tmp_path, specimen_image, player_image):
    manifest, out = write_project(tmp_path / "game", image=specimen_image), tmp_path / "out"
    report = run(manifest, [player_image, specimen_image], output_dir=out)
    assert (report.verdict, complaints(report)) == ("pass", {})
    assert report.episodes[0].players == [player_image, specimen_image]
    assert seat_logs(out) == ["own command\n", ""]


def test_one_image_fills_every_seat_with_the_given_command(tmp_path, specimen_image, player_image):
    manifest, out = write_project(tmp_path / "game", image=specimen_image), tmp_path / "out"
    command = ["--run", "sh", "--run", "-c", "--run", "echo given; python player.py"]
    assert invoke(manifest, player_image, *command, "--strict", "-o", out).exit_code == 0
    assert seat_logs(out) == ["given\n", "given\n"]


def test_a_missing_image_is_named(tmp_path, specimen_image):
    gone = "mine:coworld-000000000000"  # A tag of our own builds, which is never pulled.
    report = run(write_project(tmp_path, image=specimen_image), [gone], output_dir=tmp_path / "out")
    assert (complaints(report), report.episodes) == ({"image.reachable": "fail"}, [])
    assert gone in report.check("image.reachable").findings[0].message


def test_a_player_that_never_connects_is_blamed_and_not_the_game_or_the_firewall(tmp_path, specimen_image):
    options = {"command": ["python", "-c", "print('connection refused'); exit(1)"], "output_dir": tmp_path / "out"}
    report = run(write_project(tmp_path, image=specimen_image), [specimen_image], **options)
    assert complaints(report) == {"players.exit": "fail"}
    assert report.check("players.exit").findings[0].episode == "episode-0001.attempt-1"


def test_a_relay_that_containers_cannot_reach_is_left_out(tmp_path, specimen_image, monkeypatch):
    monkeypatch.setattr(containers.DockerRuntime, "harness_bind", "127.0.0.1")
    report = run(write_project(tmp_path, image=specimen_image), output_dir=tmp_path / "out")
    assert complaints(report) == {}
    assert report.by_player[0].episodes == 1
