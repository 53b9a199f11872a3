"""`run` with an episode request: what it accepts, beside the official loader, and what it then plays."""

import codecs
import json
from functools import reduce
from operator import getitem

import pytest
from click.testing import CliRunner

from coworld_author import UsageError, run
from coworld_author.cli import main
from coworld_author.manifest.episode_request import load_request
from coworld_author.manifest.source import load_source
from tests.support.oracle import ask_oracle
from tests.support.specimen import complaints, config, manifest, write_project

IMAGE = "specimen:built"
SECRET = "a-key-that-nobody-may-see"
GONE = object()

OFFICIAL = """
from pathlib import Path
from coworld.certifier import load_coworld_package, load_manifest_episode_job_spec
from coworld.runner.runner import coworld_game_config

def answer(paths):
    try:
        job = load_manifest_episode_job_spec(load_coworld_package(Path(paths[0])), Path(paths[1]))
        coworld_game_config(job, [f"token-{slot}" for slot in range(len(job.players))])
    except Exception:
        return None
    return [job.game_config, [player.model_dump(mode="json") for player in job.players]]
"""


def request(image=IMAGE, switches=""):
    seat = {"type": "player", "image": image, "run": ["python", "player.py"], "env": {"SPECIMEN": switches}}
    document = {"manifest": manifest(switches, image=image), "game_config": config(seed=70, turns=3)}
    return json.loads(json.dumps({**document, "players": [seat, seat]}))


def edited(path, value):
    document = request()
    parent = reduce(getitem, path[:-1], document)
    if value is GONE:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return document


def written(path, document):
    path.write_text(json.dumps(document, indent=2))
    return path


ACCEPTED = [
    (("$schema",), "https://example.com/request.json"),
    (("episode_tags",), {"league": "spring"}),
    (("game_config", "tokens"), ["stale"]),
    (("game_config", "players"), GONE),
    (("players", 0, "run"), GONE),
    (("players", 0, "image"), "someone-else:1"),
    (("players", 1, "env"), {"API_KEY": SECRET}),
    (("players", 0, "resources"), {"requests": {"cpu": "2", "ephemeral-storage": "1Gi"}}),
    (("players", 0, "startup"), {"port": 9000}),
    (("players",), request()["players"][:1] * 3),
    (("manifest", "grader"), []),
]
REFUSED = [
    (("manifest",), GONE, "has no `manifest`"),
    (("game_config",), GONE, "has no `game_config`"),
    (("players",), [], "has 0 items"),
    (("players",), request()["players"][:1], "does not allow 1 seat"),
    (("players", 0), IMAGE, "an object for each seat"),
    (("players", 0, "type"), GONE, "has no `type`"),
    (("players", 0, "type"), "game", 'not "player"'),
    (("players", 0, "id"), "baseline", "unknown key"),
    (("players", 0, "run"), "python player.py", "one argument in each item"),
    (("players", 0, "env"), [f"API_KEY={SECRET}"], "must map names to strings"),
    (("players", 0, "env"), {"API_KEY": [SECRET]}, "must map names to strings"),
    (("players", 0, "startup"), {"port": "9000"}, "without quotes"),
    (("players", 0, "resources"), {"requests": {"ephemeral_storage": "1Gi"}}, "keys as documented"),
    (("players", 1), {"type": "player-file", "content_hash": "0" * 64, "size_bytes": 1}, "are images"),
    (("episode_tag",), {}, 'Did you mean "episode_tags"'),
    (("episode_tags",), {"round": 3}, "not a string"),
    (("game_config", "turns"), "many", "`game_config.turns` breaks"),
    (("manifest", "game", "version"), "1.0.1", "`game.version` differs"),
    (("manifest", "player", 0, "env"), {}, "`player[0].env.SPECIMEN` differs"),
]


@pytest.fixture
def built(tmp_path):
    return write_project(tmp_path / "game", image=IMAGE)


@pytest.mark.slow
def test_the_official_loader_accepts_the_same_requests_and_reads_them_alike(tmp_path, built):
    edits = [*ACCEPTED, *(case[:2] for case in REFUSED)]
    paths = [written(tmp_path / f"{number}.json", edited(*edit)) for number, edit in enumerate(edits)]
    theirs = ask_oracle(OFFICIAL, [[str(built), str(path)] for path in paths])
    assert [answer is not None for answer in theirs] == [True] * len(ACCEPTED) + [False] * len(REFUSED)
    for path, answer in zip(paths, theirs[: len(ACCEPTED)], strict=False):
        ours = load_request(path, load_source(built))
        assert [ours.game_config, [player.model_dump(mode="json") for player in ours.players]] == answer


@pytest.mark.parametrize(
    ("path", "value", "says"),
    [*REFUSED, (("players", 1), {"type": "human", "token": SECRET}, "a person's seat")],
)
def test_a_refusal_names_the_file_the_place_and_the_cause(tmp_path, built, path, value, says):
    file, out = written(tmp_path / "request.json", edited(path, value)), tmp_path / "out"
    with pytest.raises(UsageError, match=r"request\.json:\d+:\d+: ") as refusal:
        run(built, file, output_dir=out)
    said = f"{refusal.value.message} {refusal.value.remedy}"
    assert says in said
    assert SECRET not in said and not out.exists()


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("request.json --variant league", "neither --variant nor --run"),
        ("request.json --run python", "neither --variant nor --run"),
        ("request.json mine", "no other player"),
        ("request.json request.json", "no other player"),
        ("request.json --runtime process", "cannot start `players[0]`"),
        ("game/coworld_manifest_template.json", "not an episode request"),
        ("empty.json", "Write a `manifest`, a `game_config` and `players`"),
    ],
)
def test_what_does_not_go_with_a_request(tmp_path, monkeypatch, arguments, says):
    monkeypatch.chdir(tmp_path)
    write_project(tmp_path / "game")
    (tmp_path / "empty.json").touch()
    written(tmp_path / "request.json", edited(("players", 0, "image"), "someone-else:1"))
    done = CliRunner().invoke(main, ["run", "game", *arguments.split()], catch_exceptions=False)
    assert (done.exit_code, says in done.stderr) == (2, True), done.stderr


def test_a_request_in_the_games_place_is_named(tmp_path):
    report = run(written(tmp_path / "request.json", request()), output_dir=tmp_path / "out")
    (finding,) = report.check("manifest.shape").findings
    assert "is an episode request" in finding.message and "run GAME REQUEST" in finding.remedy


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_request_saved_on_windows_reads_the_same(tmp_path, built, encoding):
    clean, other = written(tmp_path / "clean.json", request()), tmp_path / "no-suffix"
    other.write_bytes(codecs.encode(clean.read_text().replace("\n", "\r\n"), encoding))
    assert load_request(other, load_source(built)) == load_request(clean, load_source(built))


def test_only_what_may_be_secret_is_masked(tmp_path, built):
    private = {"MY_KEY": "opensesame", "DB": "postgres://me:pw@db/x", "X": "9f8e7d6c5b4a39281706f5e4"}
    plain = {"STYLE": "cautious", "MODEL": "claude-haiku-4-5-20251001", "MAX_TOKENS": "100000"}
    file = written(tmp_path / "request.json", edited(("players", 0, "env"), private | plain))
    assert list(load_request(file, load_source(built)).secrets().values()) == list(private.values())


@pytest.mark.slow
def test_a_project_plays_a_request_of_an_earlier_build_and_writes_no_secret(tmp_path):
    switches, out = "prints-secret shows-environment", tmp_path / "out"
    project, document = write_project(tmp_path / "game", switches), request(switches=switches)
    document["players"][1]["env"]["API_KEY"] = SECRET
    report = run(project, written(tmp_path / "request.json", document), episodes=2, runtime="process", output_dir=out)
    assert [episode.players for episode in report.episodes] == [["baseline", f"{IMAGE} (seat 1)"]] * 2
    for number in (1, 2):
        played = json.loads((out / f"episodes/episode-000{number}/config.json").read_text())
        del played["tokens"]
        assert played == {**document["game_config"], "seed": 69 + number}
    logs = [(out / f"episodes/episode-0001/logs/policy_agent_{slot}.log").read_text() for slot in (0, 1)]
    assert ["key: <secret " in log for log in logs] == [False, True]
    assert [path for path in out.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()] == []


def test_a_built_manifest_plays_each_seats_own_container(tmp_path, specimen_image):
    document = request(specimen_image)
    document["players"][1]["env"] = {"SPECIMEN": "player-crashes"}
    built = write_project(tmp_path / "game", image=specimen_image)
    report = run(built, written(tmp_path / "request.json", document), runtime="docker", timeout_seconds=30)
    assert complaints(report) == {"players.exit": "fail"}
    assert [finding.slot for finding in report.check("players.exit").findings] == [1]
