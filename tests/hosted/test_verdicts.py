"""`verify` passes nothing that it did not see, blames the right party, and publishes nothing private."""

import json
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from coworld_author import render
from coworld_author.cli import main
from coworld_author.commands.verify_saved import verify_evidence
from coworld_author.hosted.collection import Collection
from coworld_author.report.ci import job_summary
from tests.hosted.observatory import COW, OTHER_COW
from tests.hosted.wire import Answer, refusal
from tests.support.specimen import complaints, unchecked

pytestmark = pytest.mark.usefixtures("no_sockets")

FILES = "/artifacts/|/policy-"
SCHEMA_REFUSAL = "900 is greater than the maximum of 99\n\nFailed validating 'maximum' in schema['properties']['seed']"


def each(change):
    return lambda platform, request: [change(episode) for episode in request.episodes]


NOTHING_TO_JUDGE = {
    "3 node_disruption": each(lambda episode: episode.fail("node_disruption")),
    "3 config_error": each(lambda episode: episode.fail("config_error")),
    "3 cancelled": each(lambda episode: episode.row.update(status="cancelled")),
    "3 novel": each(lambda episode: episode.fail("novel")),
    "3 not understood": each(lambda episode: episode.row.update(participants="two")),
    "none could be listed": lambda platform, request: platform.api.fault(f"{request.id}$", Answer({"novel": 1})),
    "No file of any completed episode could be read: the server answered 403": lambda platform, request: (
        platform.api.fault(FILES, refusal(403)),
        platform.public.clear(),
    ),
    "can come minutes late": lambda platform, request: (
        platform.api.fault(FILES, refusal(404)),
        platform.public.clear(),
    ),
}


@pytest.mark.parametrize("says", NOTHING_TO_JUDGE)
def test_a_run_that_judged_no_episode_exits_3(observatory, ordinary, verified, out, says):
    NOTHING_TO_JUDGE[says](observatory, ordinary)
    report = verified(ordinary)

    assert (report.exit_code(), verify_evidence(out).exit_code()) == (3, 3)
    assert says in report.obstacle
    assert verified(target=ordinary.id).exit_code() == 3


def test_a_request_that_was_refused_whole_exits_3_with_the_platforms_words(ordinary, verified):
    ordinary.episodes.clear()
    ordinary.detail.update(status="failed", error="Wrong policy kind")
    report = verified(ordinary)

    assert (report.exit_code(), complaints(report)) == (3, {"hosted.episodes": "warn"})
    assert report.check("hosted.episodes").findings[0].exhibits[0].text == "Wrong policy kind"


@pytest.mark.parametrize(
    ("change", "owner"),
    [
        (lambda episode: episode.fail("results_missing"), "hosted.episodes"),
        (lambda episode: episode.row.update(coworld_id=OTHER_COW), "hosted.version"),
    ],
)
def test_a_failure_outranks_that_and_ignoring_it_gives_no_pass(ordinary, verified, change, owner):
    for episode in ordinary.episodes:
        change(episode)

    assert verified(ordinary).exit_code() == 1
    assert verified(ordinary, ignore=[owner, "hosted.viewer"]).exit_code() == 3


def test_a_folder_that_was_saved_with_no_obstacle_gets_it_when_judged_again(ordinary, verified, out, monkeypatch):
    for episode in ordinary.episodes:
        episode.fail("worker_oom")
    monkeypatch.setattr(Collection, "obstacle", lambda _: None)
    verified(ordinary)

    assert "3 worker_oom" in verify_evidence(out).obstacle


def test_with_no_request_the_uploads_own_checks_are_the_job(observatory, verified):
    assert verified().exit_code() == 0
    assert verified(select=["hosted.identity"]).exit_code() == 0
    assert verified(select=["hosted.identity", "results"]).exit_code() == 3

    observatory.api.fault("/certification|cow_.*/episode-requests", refusal(403))
    assert "answered 403" in verified().obstacle


@pytest.mark.parametrize("late", ["results", "replay", "logs", "scores"])
def test_what_is_missing_just_after_an_episode_is_late_and_a_rerun_gets_it(observatory, ordinary, verified, late):
    episode = ordinary.episodes[0]
    episode.row["completed_at"] = datetime.now(UTC).isoformat()
    row, artifacts = dict(episode.row), dict(episode.artifacts)
    observatory.public.clear()
    if late == "scores":
        episode.row.update(scores=[], participant_scores=[])
    else:
        del episode.artifacts[late]
    report = verified(ordinary)
    assert (complaints(report), report.exit_code()) == ({}, 3)
    assert "run the same command again" in report.obstacle

    episode.row, episode.artifacts = row, artifacts
    report = verified(ordinary)
    assert (complaints(report), report.exit_code()) == ({}, 0)


@pytest.mark.parametrize("found_by", ["public_image_uri", "image_digest"])
def test_a_published_image_is_traced_through_the_list_of_images(observatory, verified, played, found_by):
    observatory.publish()
    del observatory.image["image_digest" if found_by == "public_image_uri" else "public_image_uri"]
    assert verified(manifest=played.built).check("hosted.package").status == "pass"
    assert len(observatory.api.called("container_images$")) == 2

    observatory.image["client_hash"] = "sha256:" + "ff" * 32
    assert complaints(verified(manifest=played.built)) == {"hosted.package": "fail"}


@pytest.mark.parametrize(
    ("answer", "says", "exit_code"),
    [(Answer([]), "not among your images", 0), (refusal(403), "answered 403", 0), (refusal(503), "answered 503", 3)],
)
def test_an_image_that_cannot_be_traced_is_not_passed(observatory, verified, played, answer, says, exit_code):
    observatory.publish()
    observatory.api.fault("container_images", answer)
    report = verified(manifest=played.built)

    assert says in unchecked(report)["hosted.package"]
    assert report.exit_code() == exit_code


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (SCHEMA_REFUSAL, "fail"),
        ("Cannot resolve secret://coworld/tally/key", "fail"),
        ("The relay's secret is not mounted", "warn"),
        ("PLAYER_FILE_URLS is required", "unchecked"),
    ],
)
def test_a_config_error_is_the_games_only_on_evidence(observatory, ordinary, verified, error, status):
    observatory.release["manifest"]["game"]["runnable"]["env"] = {"KEY_URI": "secret://coworld/tally/key"}
    for episode in (*ordinary.episodes, observatory.smoke[0]):
        episode.fail("config_error", error)
    failure = {"kind": "config_error", "detail": error, "retryable": True}
    observatory.certification |= {"state": "failed", "certified": False, "failure": failure}
    report = verified(ordinary)

    assert {report.check(f"hosted.{name}").status for name in ("episodes", "smoke", "certification")} == {status}
    assert report.exit_code() == (1 if status == "fail" else 3)
    assert "not the game" not in render(report)


@pytest.mark.parametrize("place", ["seed", "name"])
def test_a_config_error_is_reproduced_with_the_seed_and_names_that_were_sent(observatory, ordinary, verified, place):
    properties, episode = observatory.release["manifest"]["game"]["config_schema"]["properties"], ordinary.episodes[0]
    episode.fail("config_error", "The init container exited", seed=90210)
    for participant in episode.row["participants"]:
        participant["player_name"] = "A rather long name"
    assert complaints(verified(ordinary)) == {}

    properties["seed"]["maximum"] = 99 if place == "seed" else 2**31
    properties["players"]["items"]["properties"]["name"]["maxLength"] = 8 if place == "name" else 80
    (finding,) = verified(ordinary).check("hosted.episodes").findings
    assert (finding.severity, finding.episode) == ("fail", episode.row["id"])
    assert place in finding.exhibits[-1].text


@pytest.mark.parametrize(
    "line",
    [
        'INFO:httpx:HTTP Request: POST http://127.0.0.1:9100/v1/messages "HTTP/1.1 403 Forbidden"',
        "openai.BadRequestError: Error code: 400 - streaming is not supported",
        "llm call failed: status=403",
        "HttpRequestError: 400 Bad Request from /v1/systemone",
        '{"type":"error","error":{"type":"permission_error"}}',
    ],
)
def test_a_refusal_in_a_seats_log_is_seen_although_the_games_calls_are_answered(ordinary, verified, line):
    episode = ordinary.episodes[0]
    episode.log("done\n", 'POST https://model.test/v1/messages "HTTP/1.1 200 OK"\n')
    episode.seat_logs[1] = f"{line}\nplayed on\n".encode()
    report = verified(ordinary)

    (finding,) = report.check("hosted.model").findings
    assert (complaints(report), finding.slot, finding.exhibits[0].text) == ({"hosted.model": "warn"}, 1, line)
    assert "steady:v1" in finding.message


def test_other_numbers_and_other_refusals_are_not_the_models(ordinary, verified):
    lines = ["llm answered in 400 ms", "model max_tokens=400", "GET /player HTTP/1.1 403 Forbidden", "llm: 403 tokens"]
    ordinary.episodes[0].seat_logs[1] = "\n".join(lines).encode()
    ordinary.episodes[0].log("\n".join(lines))

    assert complaints(verified(ordinary)) == {}


def test_what_gets_published_holds_no_log_no_results_and_no_replay_address(
    observatory, ordinary, verified, out, tmp_path, monkeypatch
):
    first, second, third = ordinary.episodes
    first.log('Traceback (most recent call last):\n  File "x.py", line 1\nKeyError: PRIVATE-1\ndone\n')
    first.seat_logs[0] = b"llm error 403 PRIVATE-2\n"
    second.artifacts["results"] = json.dumps({"scores": "PRIVATE-3"}).encode()
    third.fail("game_error", "PRIVATE-4")
    failure = {"kind": "platform_error", "detail": "PRIVATE-5"}
    observatory.certification |= {"state": "failed", "certified": False, "failure": failure}
    private = [*(f"PRIVATE-{number}" for number in range(1, 5)), "/viewer/index.html", "author@example.org"]
    report = verified(ordinary)
    assert all(text in render(report) for text in private)

    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    arguments = ["verify", COW, "--request", ordinary.id, "--server", observatory.url, "--ignore", "hosted.viewer"]
    done = CliRunner().invoke(main, [*arguments, "--format", "github", "-o", str(out)])
    files = [(tmp_path / "summary").read_text(), (out / "hosted-checklist.md").read_text()]
    for published in (done.output, *files, job_summary(report), render(report, "junit"), render(report, "sarif")):
        assert "The game failed when hosted" in published
        assert [text for text in ("PRIVATE", "index.html", "example.org") if text in published] == []
    assert done.exit_code == 1
    assert "PRIVATE-1" in (out / "report.json").read_text()
