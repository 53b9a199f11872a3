"""The official client accepts the stand-in, and the two tools agree on what they read and write."""

import json

import pytest

from tests.hosted.observatory import COW, TOKEN
from tests.support.oracle import ask_oracle

pytestmark = pytest.mark.slow

# One process for all the commands: importing the official CLI takes longer than running them.
_COMMANDS = """
from typer.testing import CliRunner
from coworld.cli import app

def answer(arguments):
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    return done.exit_code, done.stdout
"""
_AS_UPLOADED = """
from pathlib import Path
from types import SimpleNamespace
from coworld.certifier import load_coworld_package
from coworld.upload import _submit_replay_viewer_bundle

def answer(path):
    upload = lambda content_hash, size_bytes: SimpleNamespace(upload_url=None, bundle=f"sha256:{content_hash}")
    client = SimpleNamespace(request_replay_viewer_bundle_upload=upload)
    manifest = load_coworld_package(Path(path)).manifest.model_dump(exclude_none=True)
    return _submit_replay_viewer_bundle(client, manifest, Path(path).parent)
"""
_LOG_IN = """
from softmax_client.credentials import save_user_token

def answer(login):
    save_user_token(**login)
"""


def test_the_official_commands_work_against_the_stand_in(observatory, verified, out, monkeypatch):
    monkeypatch.delenv("COWORLD_AUTHOR_TOKEN")
    ask_oracle(_LOG_IN, [{"server": observatory.url, "token": TOKEN}])
    report = verified(run=True, policies=["steady:v1"], confirm=True)
    request = next(iter(observatory.requests.values()))
    episode = request.episodes[0].row["id"]
    orders = [json.loads(path.read_text()) for path in out.glob("hosted-requests/*")]
    body = out.with_name("body.json")
    body.write_text(json.dumps(next(order["body"] for order in orders if order["request_id"] == request.id)))
    commands = [
        ["status", COW, "--json"],
        ["episodes", episode, "--json"],
        ["xp-request", "create", str(body), "--json"],
        ["xp-request", "get", request.id, "--json"],
        ["xp-request", "episodes", request.id, "--json"],
        ["episode-logs", episode, "--game"],
        ["episode-logs", episode, "--agent", "1"],
    ]
    answers = ask_oracle(_COMMANDS, [[*command, "--server", observatory.url] for command in commands])

    assert [code for code, _ in answers] == [0] * len(commands), answers
    status, row, created, detail, page = (json.loads(text) for _, text in answers[:5])
    assert status["certification"]["certified"] and status["hosted_smoke_episodes"][0]["status"] == "completed"
    assert [seat["score"] for seat in row["participant_scores"]] == report.episodes[0].scores
    assert (created["id"], detail["completed_count"], len(observatory.requests)) == (request.id, 3, 2)
    assert [entry["id"] for entry in page["entries"]] == [summary.name for summary in report.episodes[:3]]
    assert repr((out / "episodes" / episode / "logs/game.stdout.log").read_bytes()) in answers[5][1]
    assert answers[6][1].strip() == (out / "episodes" / episode / "logs/policy_agent_1.log").read_text().strip()


def test_a_package_matches_what_the_official_upload_makes_of_it(observatory, played, verified):
    (observatory.release["manifest"],) = ask_oracle(_AS_UPLOADED, [str(played.built)])
    result = verified(manifest=played.built).check("hosted.package")

    assert (result.status, result.notes) == (
        "pass",
        [f"The manifest matches {played.built}, with 1 image or file reference traced."],
    )
