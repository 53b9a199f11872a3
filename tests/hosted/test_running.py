"""`--run` spends credits: only when told to, and never twice."""

import json
import threading

import pytest

from coworld_author.errors import UsageError
from coworld_author.hosted import following
from tests.hosted.observatory import COW
from tests.hosted.wire import Answer, refusal
from tests.support.command_line import start
from tests.support.specimen import complaints

pytestmark = pytest.mark.slow

CREATE = "POST .*/experience-requests$"


@pytest.fixture
def ran(verified):
    return lambda **options: verified(**{"run": True, "policies": ["steady:v1"], "confirm": True, **options})


def test_the_requests_are_private_pinned_and_saved_before_they_are_sent(observatory, ran, out):
    saved, plans = [], []
    observatory.polls_per_episode = 3
    observatory.api.fault(CREATE, then=lambda: saved.append({path.stem for path in out.glob("hosted-requests/*")}))
    report = ran(policies=["steady:v1", "bold:v2"], episodes=4, confirm=lambda plan: not plans.append(plan))

    usual, seeded = (call.body for call in observatory.api.called(CREATE))
    roster = [{"player": {"policy_ref": "steady:v1"}, "slot": 0}, {"player": {"policy_ref": "bold:v2"}, "slot": 1}]
    for body, on_disk in zip((usual, seeded), saved, strict=True):
        assert (body["coworld_id"], body["variant_id"], body["private"], body["roster"]) == (
            COW,
            "standard",
            True,
            roster,
        )
        assert body["idempotency_key"] in on_disk
    assert (usual["num_episodes"], seeded["num_episodes"]) == (4, 2)
    assert "game_config_overrides" not in usual
    assert f"2 x variant standard, seed {seeded['game_config_overrides']['seed']}" in plans[0]
    assert "you have 120.5" in plans[0]
    assert (complaints(report), report.obstacle, len(report.episodes)) == ({}, None, 6)
    assert report.check("seed.trajectory").status == "pass"


def test_nothing_is_spent_without_consent(observatory, ran):
    with pytest.raises(UsageError, match="3 x variant standard") as refused:
        ran(confirm=False)

    assert "--yes" in refused.value.remedy
    assert ran(confirm=lambda plan: False).exit_code() == 3
    assert not observatory.api.called("^POST")


@pytest.mark.parametrize(("state", "exit_code"), [("queued", 3), ("failed", 1), ("paused", 3)])
def test_nothing_is_spent_on_a_release_that_is_not_certified(observatory, ran, state, exit_code):
    observatory.certification |= {"state": state, "certified": False}

    assert ran().exit_code() == exit_code
    assert not observatory.api.called("^POST")
    assert len(observatory.api.called("/certification")) == 1


def test_only_ignoring_an_upload_check_lifts_the_guard_and_only_what_is_needed_is_bought(observatory, ran):
    observatory.smoke[0].fail("game_unhealthy")
    assert "hosted.smoke" in ran(select=["logs"]).obstacle
    assert not observatory.api.called("^POST")

    assert ran(select=["logs"], ignore=["hosted.smoke"]).exit_code() == 0
    assert [call.body["num_episodes"] for call in observatory.api.called(CREATE)] == [3]


def test_a_refused_seed_does_not_cost_the_other_request(observatory, ran):
    observatory.api.fault(CREATE, times=1)
    observatory.api.fault(CREATE, refusal(400, "seed is too large"), times=1)
    with pytest.raises(UsageError, match="with a fixed seed") as refused:
        ran()

    assert "--seed" in refused.value.remedy
    assert (len(ran(seed=3).episodes), len(observatory.requests)) == (5, 2)


def test_wait_sits_out_the_upload_checks(observatory, verified):
    observatory.api.fault("/certification", Answer({"state": "certifying"}), times=2)
    observatory.api.fault("cow_.*/episode-requests", Answer({"entries": [], "next_cursor": None}), times=3)
    report = verified(wait=True)

    assert [report.check(name).status for name in ("hosted.smoke", "hosted.certification")] == ["pass", "pass"]
    assert report.check("hosted.smoke").notes == ["5 smoke episodes completed."]


def test_a_rerun_pays_nothing_even_in_another_folder_until_a_new_attempt_is_asked_for(observatory, ran, tmp_path):
    first = ran(output_dir=None)
    observatory.api.calls.clear()
    resumed = ran(output_dir=None, confirm=False)

    assert (resumed.output_dir, resumed.episodes) == (first.output_dir, first.episodes)
    assert not observatory.api.called(f"{CREATE}|/artifacts/|/policy-")
    assert ran(output_dir=tmp_path / "elsewhere").episodes == first.episodes
    assert len(observatory.requests) == 2

    ran(attempt=2)
    assert len(observatory.requests) == 4


@pytest.mark.parametrize(
    "fault",
    [
        {"answer": refusal(429, Retry_After="0", X_RateLimit_Outcome="rejected")},
        {"answer": refusal(502), "after": True},
        {"cut": True},
    ],
    ids=["throttled", "failed after creating", "reply cut"],
)
def test_a_lost_reply_creates_no_second_request(observatory, ran, fault):
    observatory.api.fault(CREATE, times=3, **fault)
    observatory.api.fault("GET .*/experience-requests/", refusal(404), times=2)
    report = ran()

    assert (report.obstacle, len(report.episodes), len(observatory.requests)) == (None, 5, 2)


def test_a_creation_that_is_never_confirmed_is_picked_up_by_the_next_run(observatory, ran):
    observatory.api.fault(CREATE, refusal(504), after=True)
    assert "will not pay twice" in ran().obstacle

    observatory.api.faults.clear()
    assert (len(ran().episodes), len(observatory.requests)) == (5, 2)


def test_the_platforms_refusals_are_passed_on(observatory, ran):
    observatory.api.fault(CREATE, refusal(402, "Out of credits"), times=1)
    assert "Out of credits" in ran().obstacle

    observatory.api.fault(CREATE, refusal(404, {"message": "No policy stedy:v1"}))
    with pytest.raises(UsageError, match=r"404 \(No policy stedy:v1\)"):
        ran()


def test_a_killed_run_resumes_where_it_was(observatory, ran, out):
    reached, killed = threading.Event(), threading.Event()
    observatory.api.fault("/artifacts/logs", times=2)
    observatory.api.fault("/artifacts/logs", times=1, then=lambda: (reached.set(), killed.wait(120)))
    arguments = ["--run", "--policy", "steady:v1", "--yes", "--jobs", 1, "--server", observatory.url, "-o", out]
    with start("verify", COW, *arguments) as process:
        assert reached.wait(120)
        process.kill()
    killed.set()
    assert len(list(out.glob("episodes/*/episode.json"))) == 2
    report = ran(confirm=False)

    assert (complaints(report), report.obstacle, len(report.episodes)) == ({}, None, 5)
    assert len(observatory.api.called(CREATE)) == 2
    assert len(observatory.api.called("/artifacts/replay")) == 5
    assert not list(out.rglob("*.partial"))


def test_an_interrupted_wait_still_reports_what_it_has(observatory, ordinary, out):
    waiting = threading.Event()
    ordinary.episodes[2].polls_left = 10**6
    observatory.api.fault(f"{ordinary.id}$", times=2)
    observatory.api.fault(f"{ordinary.id}$", then=waiting.set)
    with start("verify", ordinary.id, "--wait", "--format", "json", "--server", observatory.url, "-o", out) as process:
        assert waiting.wait(120)
        process.terminate()
        stdout, stderr = process.communicate()

    report = json.loads(stdout)
    assert (process.returncode, report["obstacle"], len(report["episodes"])) == (3, "The run was interrupted.", 2)
    assert f"{ordinary.id}: 2 completed, 1 running" in stderr


def test_every_child_is_waited_for_although_the_parent_has_failed(ordinary, verified):
    ordinary.detail["status"] = "failed"
    ordinary.episodes[1].polls_left = 4

    impatient = verified(ordinary)
    assert (len(impatient.episodes), impatient.exit_code()) == (2, 3)
    assert "--wait" in impatient.obstacle
    assert len(verified(ordinary, wait=True).episodes) == 3


def test_a_wait_has_an_end(ordinary, verified):
    ordinary.episodes[1].polls_left = 10**6
    assert "Waited 0.05 s" in verified(ordinary, wait=True, timeout_seconds=0.05).obstacle


def test_files_that_arrive_after_the_status_are_waited_for(observatory, ordinary, verified, monkeypatch):
    late = ordinary.episodes[0]
    files, late.artifacts, late.sealed = late.artifacts, {}, False
    observatory.api.fault("download-manifest", times=2)
    observatory.api.fault("download-manifest", then=lambda: vars(late).update(artifacts=files, sealed=True))
    assert verified(ordinary, wait=True).check("hosted.scores").status == "pass"

    late.sealed = False
    observatory.api.faults.clear()
    monkeypatch.setattr(following, "SEALING_SECONDS", 0.01)
    assert verified(ordinary, wait=True).obstacle is None


def test_a_rerun_looks_again_at_an_episode_that_was_not_sealed(ordinary, verified):
    late = ordinary.episodes[0]
    late.sealed, log = False, late.seat_logs.pop(1)
    verified(ordinary)

    late.sealed, late.seat_logs[1] = True, log
    assert verified(ordinary).check("hosted.seats").status == "pass"


def test_a_variant_that_states_no_seat_count_gets_the_fixtures(observatory, ran):
    manifest = observatory.release["manifest"]
    del manifest["variants"][1]["game_config"]["players"]
    ran(variant="side")

    assert [(call.body["variant_id"], len(call.body["roster"])) for call in observatory.api.called(CREATE)] == [
        ("side", 2)
    ] * 2


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"policies": []}, "needs --policy"),
        ({"policies": ["steady"]}, "does not name a policy version"),
        ({"policies": ["a:v1", "b:v1", "c:v1"]}, "3 policies for the 2 seats"),
        ({"episodes": 101}, "from 1 to 100"),
        ({"variant": "main"}, "no variant 'main'"),
        ({"run": False}, "--policy needs --run"),
        ({"target": "xreq_1"}, "--run needs a release"),
        ({"target": "tally"}, "not an id"),
        ({"target": "cow_404"}, "There is no cow_404"),
        ({"league": "league_404"}, "There is no league_404"),
        ({"manifest": "nowhere.json"}, "does not exist"),
    ],
)
def test_wrong_arguments_are_refused_before_anything_is_spent(observatory, ran, options, says):
    with pytest.raises(UsageError, match=says):
        ran(**options)
    assert not observatory.api.called("^POST")
