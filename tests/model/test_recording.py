"""A real model's replies: which calls are sent on, what is recorded, and what is played again."""

import subprocess
import sys
import time

import pytest

from coworld_author import CannotJudgeError, certify, load_report, render, run
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.model_calls import Route, Source, calls_of
from coworld_author.harness.sidecar.address import KEY_VARIABLE
from coworld_author.harness.sidecar.exchange import Reply, Request
from coworld_author.harness.sidecar.formats import prompt_of
from coworld_author.harness.sidecar.real_model import stand_in
from coworld_author.harness.sidecar.recording import Recording, digest_of
from coworld_author.manifest.settings import load_settings
from tests.model.playing import debate, enabled_debate
from tests.model.provider import Provider, completion
from tests.support.specimen import complaints, write_project

KEY = "k3y-of-the-author-0123456789"
FILE = "coworld-author-replies.jsonl"
CHAT = "/v1/chat/completions"
TALK, VOTE = 'Reply with {"say": TEXT}', 'Reply with {"target": one of [1, 2]}'


def request(rules, view, player="llm", **more):
    body = {"model": "a/b", "messages": [{"role": "system", "content": rules}, {"role": "user", "content": view}]}
    return Request(Route.CHAT, body | more, prompt_of(Route.CHAT, body), 0, 0, player)


def recorded(path, *pairs):
    recording = Recording(path, path.name)
    for asked, text in pairs:
        recording.add(asked, Reply(Source.ENDPOINT, text), "small")
    return recording


def reply_to(recording, asked, source=Source.PLAIN):
    entry = stand_in(asked, recording.alike(asked), Reply(source, "made up"))
    return entry.reply if entry else "made up"


def test_clocks_and_ids_do_not_make_another_request():
    one = request(TALK, "At 2031-04-05T10:11:12 in 0b0e7a52-6c1d-4f0e-9a57-3d1c2b4a5f60", user="a")
    other = request(TALK, "At 2031-04-06T01:02:03 in 7d9f1c33-52aa-4b6e-8c01-9e8d7c6b5a40", user="b")
    assert digest_of(one) == digest_of(other) != digest_of(request(TALK, "At noon"))


def test_a_new_prompt_gets_the_reply_to_its_kind_of_question(tmp_path):
    view = "Seats 1 and 2 are alive, and seat 1 said that the night was long. Day "
    recording = recorded(tmp_path / FILE, (request(TALK, f"{view}1"), "talk"), (request(VOTE, f"{view}2"), "vote"))
    assert reply_to(recording, request(TALK, f"{view}2")) == "talk"
    assert reply_to(recording, request(VOTE.replace("2", "4"), "Seat 4 is alive. Day 1")) == "vote"
    assert reply_to(recording, request(TALK, f"{view}2", player="another")) == "made up"
    assert reply_to(recording, request(TALK, f"{view}2", response_format={"type": "json_object"})) == "made up"
    assert reply_to(recording, request(TALK, "Nobody is left."), Source.SAMPLE) == "made up"


@pytest.mark.parametrize(("text", "expected"), [('{"to": 1}', '{"to": 1}'), ('{"to": 9}', "made up"), ("{", "made up")])
def test_a_reply_stands_in_only_if_it_fits_the_schema(tmp_path, text, expected):
    shape = {"type": "json_schema", "json_schema": {"schema": {"properties": {"to": {"enum": [1, 2]}}}}}
    recording = recorded(tmp_path / FILE, (request(VOTE, "Day one", response_format=shape), text))
    assert reply_to(recording, request(VOTE, "Another night", response_format=shape), Source.SCHEMA) == expected


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"\n{text}\n{text}".rstrip().encode(),
    ],
)
def test_a_recording_is_read_and_added_to_however_it_was_saved(tmp_path, saved):
    path, pairs = tmp_path / FILE, [(request(TALK, "1"), "Grüße\u2028狼\r\n"), (request(VOTE, "2"), "b")]
    entries = recorded(path, *pairs).entries
    text = path.read_text(encoding="utf-8")
    recorded(path, *pairs)
    assert path.read_text(encoding="utf-8") == text
    path.write_bytes(saved(text))
    assert recorded(path).entries == entries
    recorded(path, (request(TALK, "3"), "c"), (pairs[1][0], "newer"))
    assert [entry.reply for entry in recorded(path).entries.values()] == [pairs[0][1], "newer", "c"]


@pytest.mark.parametrize(
    ("added", "words"),
    [
        (b"<<<<<<< HEAD\n", "merge marker on line 2"),
        (b'{"format":1,"requ', "damaged on line 2"),
        (b'{"format":1}\n', "line 2 .`request`"),
        (b'{"format":2}\n', "format 2"),
        (b"\xff\xfe\xfa", "not text"),
    ],
)
def test_a_damaged_recording_is_named_before_anything_is_played(tmp_path, added, words):
    path = write_project(tmp_path / "project", edit=debate) / FILE
    recorded(path, (request(TALK, "1"), "a"))
    path.write_bytes(path.read_bytes() + added)
    with pytest.raises(CannotJudgeError, match=f"{FILE}, .*{words}"):
        run(path.parent, runtime="process", output_dir=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["../replies.jsonl", "/replies.jsonl", ""])
def test_the_recording_stays_in_the_project(tmp_path, name):
    (problem,) = load_settings(write_project(tmp_path, settings=f"[model]\nrecording = '{name}'")).problems
    assert "not a file in the project" in problem.message


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    with Provider().serving() as serving:
        yield serving


ASKER = """
import json, os, urllib.request
from websockets.sync.client import connect

print(sorted(os.environ.items()), flush=True)
with connect(os.environ["COWORLD_PLAYER_WS_URL"], proxy=None) as line:
    for frame in map(json.loads, line):
        move = {"motion": 0}
        if url := os.environ.get("COWORLD_LLM_ENDPOINT"):
            prompt = f"{frame['prizes']} {os.environ.get('PASSWORD')}"
            prompt += os.environ["COWORLD_PLAYER_WS_URL"].partition("?")[2] * ("PASSWORD" in os.environ)
            body = json.dumps({"model": "a/b", "messages": [{"role": "user", "content": prompt}]}).encode()
            reply = json.load(urllib.request.urlopen(url + "/v1/chat/completions", body))
            move = json.loads(reply["choices"][0]["message"]["content"])
        line.send(json.dumps({"turn": frame["turn"], **move}))
        if frame["turn"] == 1:
            break
"""


def patient_asker(manifest):
    """It waits for ever, dies of any reply but a move, and logs its environment."""
    enabled_debate(manifest)
    manifest["player"][0]["run"] = ["python", "-c", ASKER]
    manifest["certification"]["game_config"] |= {"turn_timeout_seconds": 60, "turns": 2}


def run_askers(folder, edit=patient_asker, **options):
    project = write_project(folder / "project", edit=edit)
    return run(project, runtime="process", output_dir=folder / "out", **options)


def all_written(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file()).decode(errors="replace")


@pytest.mark.slow
def test_a_run_is_recorded_without_its_secrets_and_played_again(provider, tmp_path):
    secrets = {"PASSWORD": "hunter2-of-the-players", "OPENAI_API_KEY": "the-players-own-key", "COPY": KEY}
    first = run_askers(tmp_path, model=provider.url, secret_env=secrets)
    (caller,) = load_report(tmp_path / "out").model_callers
    assert (caller.player, caller.calls, caller.real, first.model_use.sent) == ("baseline", 4, 4, 4)
    assert 0 < caller.median_seconds <= caller.slowest_seconds
    assert "Sent 4 calls" in render(first) and "COPY" not in all_written(tmp_path / "out" / "episodes")
    assert not any(value in all_written(tmp_path) + str(provider.posts) for value in secrets.values())
    assert "cwaT" not in (tmp_path / "project" / FILE).read_text() + str(provider.posts)

    again = run_askers(tmp_path, secret_env={"PASSWORD": "another-password"})
    assert len(provider.posts) == again.model_use.exact == 4
    assert again.episodes[0].scores == first.episodes[0].scores
    assert again.model_callers[0].median_seconds is None and "no latency was measured" in render(again)
    assert "of 4 calls, 4 matched exactly" in render(again)


@pytest.mark.slow
def test_seats_are_offered_the_model_and_wait_for_one_slow_reply(provider, tmp_path):
    def without_the_flag(manifest):
        patient_asker(manifest)
        del manifest["player"][0]["env"]["COWORLD_LLM_ENABLED"]

    pauses = iter([7, 0])
    provider.routes[CHAT] = lambda body: (time.sleep(next(pauses)), provider.move(body))[1]
    report = run_askers(tmp_path, without_the_flag, model=provider.url, timeout_seconds=5)
    assert [episode.ending for episode in report.episodes] == ["finished"]
    assert (len(provider.posts), report.model_use.sent, report.model_use.shared) == (2, 2, 2)


@pytest.mark.slow
def test_an_endpoint_that_fails_in_play_is_no_fault_of_the_game(provider, tmp_path):
    answers = iter([completion('{"motion": 1}'), (402, {"error": "No credit"}, {})])
    provider.routes[CHAT] = lambda _: next(answers)
    report = run_askers(tmp_path, model=provider.url, episodes=3, jobs=1)
    assert (report.exit_code(), complaints(report), len(provider.posts)) == (3, {}, 2)
    assert "The model endpoint" in report.obstacle and "No credit" in report.obstacle
    assert len((tmp_path / "project" / FILE).read_text().splitlines()) == 1


@pytest.mark.slow
def test_players_keep_a_key_of_their_own(tmp_path):
    report = run_askers(tmp_path, secret_env={"ANTHROPIC_API_KEY": "the-players-own-key"})
    log = (tmp_path / "out/episodes/episode-0001/logs/policy_agent_0.log").read_text()
    assert "<secret ANTHROPIC_API_KEY>" in log and "COWORLD_LLM_ENDPOINT" not in log
    assert (report.model_callers, report.model_use) == ([], None) and "Model calls" not in render(report)


@pytest.mark.long
def test_certify_sends_on_only_the_episodes_that_need_it(provider, tmp_path):
    project = write_project(tmp_path / "project", "game-asks patient", edit=enabled_debate)
    names = ["seeded-1", "seeded-2", "unseeded-1"]
    report = certify(
        project,
        scenarios=names,
        select=["model.calls"],
        runtime="process",
        model=provider.url,
        output_dir=tmp_path / "o",
    )
    calls = {name: calls_of(Episode(tmp_path / "o" / "episodes" / name)) for name in names}
    assert calls["unseeded-1"] and all(call.source != Source.ENDPOINT for call in calls["unseeded-1"])
    assert report.model_use.sent == len(provider.posts) == len(calls["seeded-1"]) == 8
    assert report.model_use.shared == 8


@pytest.mark.long
def test_the_pytest_plugin_passes_the_endpoint_on(provider, tmp_path):
    project = write_project(tmp_path / "project", edit=patient_asker)
    (project / "test_it.py").write_text("def test_it(coworld_episode):\n    coworld_episode()\n")
    flags = ["--coworld-runtime=process", f"--coworld-model={provider.url}", "--coworld-model-name=small"]
    command = [sys.executable, "-m", "pytest", f"--basetemp={tmp_path / 'temp'}", *flags]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert [body["model"] for body in provider.posts] == ["small", "small"]
