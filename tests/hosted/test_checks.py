"""One sound release, with one fault planted per case. Only the check that owns the fault may complain."""

import gzip
import json
import re

import pytest

from coworld_author.report.record import Status
from tests.hosted.observatory import COW, LEAGUE, OTHER_COW
from tests.hosted.scene import Scene
from tests.hosted.wire import Answer, refusal
from tests.support.specimen import complaints, unchecked

pytestmark = pytest.mark.usefixtures("no_sockets")

PEOPLE = {"hosted.replay-watched", "hosted.docs-read"}
TRACE = "Traceback (most recent call last):\n  File \"x.py\", line 1\nKeyError: 'move'\n"
KEY = "sk-ant-" + "k3y" * 10


def sidecar(*statuses):
    return "".join(f'INFO httpx HTTP Request: POST https://model.test/v1/messages "HTTP/1.1 {s} -"\n' for s in statuses)


@pytest.fixture
def scene(observatory, ordinary):
    return Scene(observatory, ordinary)


@pytest.fixture
def judged(scene, verified, played):
    return lambda: verified(scene.request, seeded=vars(scene).get("seeded"), league=LEAGUE, manifest=played.built)


def said(result):
    parts = [f"{f.message} {f.remedy} {' '.join(e.text for e in f.exhibits)}" for f in result.findings]
    return " ".join([*parts, result.reason or "", *result.notes])


def trips(check_id, status, says, plant):
    return pytest.param(check_id, status, says, plant, id=_name(check_id, says), marks=pytest.mark.trips(check_id))


def undecided(check_id, says, plant, exit_code=0):
    return pytest.param(check_id, says, plant, exit_code, id=_name(check_id, says))


def _name(check_id, says):
    return f"{check_id}-{re.sub(r'[^a-zA-Z0-9]+', '-', says)[:40]}"


def test_a_sound_release_leaves_only_the_people_to_ask(judged, scene):
    episodes = [*scene.all, *scene.seeded.episodes]
    report = judged()

    assert (complaints(report), set(unchecked(report))) == ({}, PEOPLE)
    assert (report.verdict, report.exit_code(), report.exit_code(strict=True)) == ("partial", 0, 3)
    assert [episode.name for episode in report.episodes] == [episode.row["id"] for episode in episodes]
    assert [episode.scores for episode in report.episodes] == [
        json.loads(episode.artifacts["results"])["scores"] for episode in episodes
    ]
    assert "The platform chose the seeds" in said(report.check("hosted.seeds"))
    assert "3 image or file references traced" in said(report.check("hosted.package"))
    assert [call.path for call in scene.api.called("^POST")] == ["/api/observatory/v2/coworlds/replays/session"]
    assert {check for item in report.checklist for check in item.checks} == {result.id for result in report.checks}


FAULTS = [
    trips("hosted.smoke", "fail", "Image never starts", lambda s: s.platform.smoke[4].fail("game_unhealthy")),
    trips("hosted.certification", "fail", "replay-loadable. Serve /replay.", lambda s: s.fail_certification()),
    trips("hosted.certification", "fail", "failed at", lambda s: s.fail_certification(remediation=None, kind=None)),
    trips("hosted.funding", "fail", "is empty", lambda s: s.platform.owner_status.update(credits={"pool_credits": 0})),
    trips("hosted.league", "fail", OTHER_COW, lambda s: s.platform.league["game"].update(coworld_id=OTHER_COW)),
    trips("hosted.league", "fail", "another game", lambda s: s.platform.league.update(game={"coworld_name": "go"})),
    trips("hosted.league", "fail", "disabled", lambda s: s.platform.league.update(disabled_at="2026-09-01")),
    trips(
        "hosted.package",
        "fail",
        "variants[1].game_config.turns: 12 here, 9 hosted",
        lambda s: s.manifest("variants", 1, "game_config").update(turns=9),
    ),
    trips("hosted.package", "fail", "runnable.image", lambda s: s.platform.image.update(client_hash="sha256:ffff")),
    trips(
        "hosted.package",
        "warn",
        "packs to another digest",
        lambda s: s.manifest("game", "replay_viewer").update(bundle="sha256:" + "0" * 64),
    ),
    trips("hosted.version", "fail", f"1 episode on {OTHER_COW}", lambda s: s.first.row.update(coworld_id=OTHER_COW)),
    trips("hosted.episodes", "fail", "Image never starts", lambda s: s.first.fail("game_unhealthy", running_at=None)),
    trips("hosted.episodes", "fail", "Every seat times out", lambda s: s.first.fail("episode_timeout")),
    trips("hosted.episodes", "fail", "Results are missing", lambda s: s.first.fail("results_malformed")),
    trips("hosted.episodes", "fail", "never plays", lambda s: s.first.fail("replay_unloadable")),
    trips(
        "hosted.episodes",
        "fail",
        "hosted secrets failed",
        lambda s: (s.first.log("ValueError: cannot open secret://coworld/x/key"), s.first.fail("game_unhealthy")),
    ),
    trips(
        "hosted.episodes",
        "fail",
        "Seat 1 (steady:v1) failed",
        lambda s: s.first.fail("player_error", failed_policy_index=1),
    ),
    trips(
        "hosted.episodes",
        "warn",
        "has another owner",
        lambda s: (s.seat_a_rival(), s.first.fail("player_error", failed_policy_index=1)),
    ),
    trips(
        "hosted.episodes",
        "fail",
        "Seat 0 (steady:v1) failed",
        lambda s: (s.first.seat_logs.clear(), s.first.fail("player_error", failed_policy_index=0)),
    ),
    trips("hosted.episodes", "warn", "A player failed", lambda s: (s.seat_a_rival(), s.first.fail("player_error"))),
    trips("hosted.episodes", "warn", "An episode failed when hosted: crash", lambda s: s.first.fail("crash")),
    trips("hosted.episodes", "fail", "hosted: crash", lambda s: (s.first.log(TRACE), s.first.fail("crash"))),
    trips("hosted.episodes", "warn", "An episode failed when hosted: novel", lambda s: s.first.fail("novel")),
    trips(
        "hosted.episodes",
        "fail",
        "hosted: oom",
        lambda s: (s.first.fail(None), s.first.artifacts.update({"error-info": b'{"error_type": "oom"}'})),
    ),
    trips(
        "hosted.scores", "fail", "the platform's record", lambda s: s.first.row.update(scores=[], participant_scores=[])
    ),
    trips("hosted.scores", "fail", "one score for each seat", lambda s: s.first.row["participant_scores"].pop()),
    trips("hosted.scores", "fail", "differ from", lambda s: s.first.row["participant_scores"][0].update(score=1)),
    trips(
        "hosted.scores",
        "fail",
        "in another order",
        lambda s: [entry.update(position=1 - entry["position"]) for entry in s.first.row["participant_scores"]],
    ),
    trips("hosted.score-spread", "warn", "Every score is 0", lambda s: s.score_all((0, 0), (0, 0), (0, 0))),
    trips("hosted.score-spread", "warn", "the same scores", lambda s: s.score_all((1, 2), (1, 2), (1, 2))),
    trips("hosted.score-spread", "warn", "Seat 1 scored 0", lambda s: s.score_all((7, 0), (9, 0), (4, 0))),
    trips("results.schema", "fail", "Results are missing", lambda s: s.first.artifacts.update(results=b'{"scores')),
    trips("results.scores", "fail", "3 scores for 2 seats", lambda s: s.first.score(1, 2, 3)),
    trips("hosted.seats", "warn", "may be the platform's", lambda s: s.first.status(1, state="not_started")),
    trips("hosted.seats", "fail", "pulled", lambda s: s.first.status(1, state="not_started", reason="ErrImagePull")),
    trips("hosted.seats", "fail", "status 1", lambda s: s.first.status(0, state="exited", exit_code=1)),
    trips("hosted.seats", "warn", "KeyError", lambda s: s.first.seat_logs.update({0: TRACE.encode()})),
    trips("hosted.seats", "warn", "seat 1 did not play", lambda s: s.first.log("seat 1 never connected\n")),
    trips(
        "hosted.seats",
        "warn",
        "exited with status 2",
        lambda s: (s.first.seat_logs.pop(1), s.first.status(1, state="exited", exit_code=2)),
    ),
    trips("players.artifact", "warn", "not a whole zip", lambda s: s.first.seat_artifacts.update({0: b"text"})),
    trips("logs.exceptions", "warn", "Python crash: KeyError", lambda s: s.first.log(f"é\n{TRACE}done\n")),
    trips("logs.timeouts", "warn", "Every seat times out", lambda s: s.first.log("seat 0 timed out\n" * 9)),
    trips("hosted.model", "warn", "becomes a baseline", lambda s: s.first.log("done\n", sidecar(200, 403))),
    trips(
        "hosted.model", "warn", "in place of the model", lambda s: s.first.log("no LLM endpoint; falling back\n" * 5)
    ),
    trips("hosted.secrets", "fail", "an Anthropic key", lambda s: s.first.log(f"using {KEY}\n")),
    trips("hosted.secrets", "warn", "log of player", lambda s: s.first.seat_logs.update({0: KEY.encode()})),
    trips("hosted.secrets", "warn", "a signed URL", lambda s: s.first.log("GET /k?X-Amz-Signature=0a1b2c3d\n")),
    trips("hosted.secrets", "warn", "named as a token", lambda s: s.first.log("/player?token=q8Zr2LmX0vTb7NcK4wYd\n")),
    trips("replay.present", "fail", "with no replay", lambda s: s.lose_replay()),
    trips("replay.present", "fail", "is empty", lambda s: s.first.artifacts.update(replay=b"")),
    trips(
        "replay.intact",
        "fail",
        "Replay exists but never plays",
        lambda s: s.first.artifacts.update(replay=gzip.compress(s.first.artifacts["replay"])[:-20]),
    ),
    trips("hosted.seeds", "warn", "different seeds: 11, 5", lambda s: s.edit_replay(s.seeded.episodes[1], seed=5)),
    trips(
        "hosted.seeds",
        "warn",
        "rotate",
        lambda s: [e.row["participants"][n].update(policy_name="bold") for n, e in enumerate(s.seeded.episodes)],
    ),
    trips(
        "seed.repeats",
        "warn",
        "no more alike",
        lambda s: (
            s.edit_replay(s.seeded.episodes[1], frames=json.loads(s.all[1].artifacts["replay"])["frames"]),
            s.seeded.episodes[1].score(3, 4),
        ),
    ),
    trips(
        "seed.varies",
        "warn",
        "all opened alike",
        lambda s: [
            (e.artifacts.update(s.first.artifacts), e.score(5, 6)) for e in (s.request.episodes.pop(), *s.all[:2])
        ],
    ),
]


@pytest.mark.parametrize(("check_id", "status", "says", "plant"), FAULTS)
def test_a_fault_is_found_once(scene, judged, check_id, status, says, plant):
    plant(scene)
    report = judged()

    assert complaints(report) == {check_id: status}
    assert says in said(report.check(check_id))
    assert report.exit_code() == (status == "fail")
    assert next(item.status for item in report.checklist if check_id in item.checks) == status


UNDECIDED = [
    undecided("hosted.smoke", "no smoke episode", lambda s: s.platform.smoke.clear(), 3),
    undecided("hosted.smoke", "not the game", lambda s: s.platform.smoke[3].fail("node_disruption"), 3),
    undecided("hosted.smoke", "unknown shape", lambda s: s.api.fault("cow_.*/episode-requests", Answer({"rows": 1}))),
    undecided("hosted.certification", "not the game", lambda s: s.fail_certification(retryable=True), 3),
    undecided("hosted.certification", "unknown state", lambda s: s.platform.certification.update(state="paused")),
    undecided("hosted.funding", "only its owner", lambda s: s.api.fault("owner-status", refusal(403))),
    undecided("hosted.funding", "answered 503", lambda s: s.api.fault("owner-status", refusal(503)), 3),
    undecided("hosted.episodes", "fault of the platform", lambda s: [e.fail("worker_oom") for e in s.all], 3),
    undecided("hosted.episodes", "cancelled", lambda s: [e.row.update(status="canceled") for e in s.all], 3),
    undecided(
        "hosted.episodes",
        "while the model was throttled",
        lambda s: [(e.log("waiting\n", sidecar(429, 429)), e.fail("episode_timeout")) for e in s.all],
        3,
    ),
    undecided(
        "hosted.episodes",
        "0 episodes of variant standard",
        lambda s: s.request.detail.update(variant_id="side"),
    ),
    undecided("hosted.episodes", "unknown shape", lambda s: s.first.row.update(participants="two")),
    undecided("hosted.episodes", "unknown status", lambda s: s.first.row.update(status="archived")),
    undecided("hosted.scores", "answered 403", lambda s: s.api.fault("artifacts/results", refusal(403))),
    undecided("hosted.scores", "several seats", lambda s: s.first.row.pop("participant_scores")),
    undecided("hosted.scores", "unknown shape", lambda s: s.first.row.update(participant_scores={"0": 1})),
    undecided(
        "hosted.scores",
        "not recorded an episode's scores yet",
        lambda s: (s.first.row.update(scores=[], participant_scores=[]), setattr(s.first, "sealed", False)),
        3,
    ),
    undecided(
        "results.scores",
        "who played",
        lambda s: (s.first.seat_logs.clear(), s.first.row.update(participants=[], policy_version_ids=[])),
    ),
    undecided("hosted.seats", "exits are not known", lambda s: s.first.status(0, state="evicted")),
    undecided(
        "hosted.seats",
        "sent a notice",
        lambda s: s.first.seat_logs.update({1: b"===== container: player =====\nb'No logs collected for pod x'"}),
    ),
    undecided("logs.exceptions", "list of your seats", lambda s: s.api.fault("policy-artifacts", refusal(403))),
    undecided("hosted.seats", "its log is private", lambda s: s.first.seat_logs.pop(1)),
    undecided("hosted.seats", "kept none", lambda s: s.first.seat_logs.update({1: None})),
    undecided("hosted.seats", "a notice", lambda s: s.first.seat_logs.update({1: b"No logs collected for pod x"})),
    undecided(
        "hosted.seats",
        "logged nothing",
        lambda s: (s.first.seat_logs.update({1: b""}), s.first.status(1, state="exited", exit_code=0)),
    ),
    undecided("logs.exceptions", "a notice", lambda s: s.first.artifacts.update(logs=b"Pod logs were not captured: x")),
    undecided("logs.timeouts", "a notice", lambda s: s.first.log("unable to retrieve container logs for x://1")),
    undecided("hosted.secrets", "is empty", lambda s: s.first.log("")),
    undecided(
        "hosted.model",
        "not the game's fault",
        lambda s: s.first.log("llm call timed out, falling back\n" * 8, sidecar(200, 429, 402, 503)),
    ),
    undecided("results.schema", "manifest could not be read", lambda s: s.manifest().update(game=[])),
    undecided("hosted.package", "cannot read", lambda s: s.platform.release.pop("manifest")),
    undecided("replay.present", "still collecting", lambda s: (s.lose_replay(), setattr(s.first, "sealed", False)), 3),
    undecided(
        "replay.present",
        "platform is still collecting",
        lambda s: (s.lose_replay(), s.api.fault("v2/episode-requests$", refusal(503))),
        3,
    ),
]


@pytest.mark.parametrize(("check_id", "says", "plant", "exit_code"), UNDECIDED)
def test_what_is_not_seen_or_not_the_games_fault_is_unchecked(scene, judged, check_id, says, plant, exit_code):
    plant(scene)
    report = judged()

    assert complaints(report) == {}
    assert says in unchecked(report)[check_id]
    assert report.exit_code() == exit_code


SOUND = {
    "a co-operative tie": lambda s: s.score_all((3, 3), (5, 5), (4, 4)),
    "one seat always wins": lambda s: s.score_all((1, 0), (2, 0), (1, 0)),
    "a row that lists scores backwards": lambda s: s.first.row["participant_scores"].reverse(),
    "a score that was rounded": lambda s: (
        s.first.score(1 / 3, 2),
        s.first.row["participant_scores"][0].update(score=0.33333334),
    ),
    "a plain-text log": lambda s: s.first.artifacts.update(logs=b"===== container: game =====\nb is for board\n"),
    "a noisy sidecar": lambda s: s.first.log("done\n", sidecar(200, 429, 200) + "[Errno 111] timed out\n" * 9 + TRACE),
    "a player ended by the platform": lambda s: s.first.status(0, state="exited", exit_code=143),
    "one episode lost to the platform": lambda s: s.first.fail("node_disruption"),
    "a replay that is only public": lambda s: s.api.fault(f"{s.first.row['id']}/artifacts/replay", refusal(403)),
    "a manifest key from the future": lambda s: s.manifest("game").update(novelty=1, promo=None),
    "another release's smoke episode": lambda s: s.platform.smoke[2].fail("crash", coworld_id=OTHER_COW),
    "a league that names only the game": lambda s: s.platform.league["game"].pop("coworld_id"),
    "a league that is only in the list": lambda s: s.api.fault(f"{LEAGUE}$", refusal(404)),
    "a row that was listed before its scores came": lambda s: s.list_a_row_without_scores(),
    "a row that leaves a participant out": lambda s: s.first.row["participants"].pop(),
    "no route for evidence states": lambda s: s.api.fault("v2/episode-requests$", refusal(404)),
    "files that are there but not sealed": lambda s: setattr(s.first, "sealed", False),
    "a request that lists no rows itself": lambda s: s.api.fault(
        f"{s.request.id}$", Answer({**s.request.shown(), "episodes": [{"id": "ereq_1"}]})
    ),
}


@pytest.mark.parametrize("plant", SOUND.values(), ids=SOUND)
def test_an_awkward_but_sound_release_passes(scene, judged, plant):
    plant(scene)
    report = judged()

    assert (complaints(report), report.obstacle) == ({}, None)
    assert {name for name in unchecked(report) if "seed" not in name} == PEOPLE


def test_scores_by_policy_are_matched_by_policy_and_never_by_index(observatory, verified):
    request = observatory.add_request(policies=("steady:v1", "bold:v2"))
    for episode in request.episodes:
        del episode.row["participant_scores"]
        episode.row["scores"].reverse()
    assert verified(request).check("hosted.scores").status == Status.PASS

    request.episodes[0].row["scores"][0]["score"] += 1
    assert complaints(verified(request)) == {"hosted.scores": "fail"}


def test_a_game_with_no_seed_is_not_asked_to_vary(scene, verified):
    del scene.manifest("game", "config_schema", "properties")["seed"]
    for part in (*scene.manifest("variants"), scene.manifest("certification")):
        part["game_config"].pop("seed", None)
    seeds = next(item for item in verified(scene.request).checklist if item.id == "seeds")

    assert (seeds.status, seeds.evidence) == (Status.SKIP, ["The game takes no seed."])


def test_a_variant_with_no_integer_seed_leaves_the_choice_to_the_game(scene, judged):
    for episode in scene.all:
        del episode.row["game_config"]["seed"]
    assert "the game chose for itself" in said(judged().check("hosted.seeds"))


@pytest.mark.parametrize("placeholder", [-1, 77])
def test_a_rows_placeholder_is_not_taken_for_a_fixed_seed(scene, verified, placeholder):
    for episode in scene.all:
        episode.row["game_config"]["seed"] = placeholder
    assert verified(scene.request).check("seed.varies").status == Status.PASS


def test_a_seed_that_was_asked_for_is_not_believed_against_the_replays(scene, verified):
    scene.edit_replay(scene.seeded.episodes[1], seed=5)
    assert complaints(verified(seeded=scene.seeded, seed=11)) == {"hosted.seeds": "warn"}


@pytest.mark.trips("hosted.identity")
@pytest.mark.parametrize("reply", [None, Answer({"subject_type": "anonymous"})])
def test_an_unknown_token_is_not_taken_for_a_login(observatory, verified, monkeypatch, reply):
    observatory.api.fault("whoami", reply)
    monkeypatch.setenv("COWORLD_AUTHOR_TOKEN", "usr_expired_long_ago")
    report = verified()

    assert (complaints(report), report.exit_code()) == ({"hosted.identity": "warn"}, 3)
    assert "softmax login" in report.obstacle
    assert len(observatory.api.calls) == 1


def test_one_request_is_judged_alone_for_a_player_author(observatory, ordinary, verified):
    for episode in ordinary.episodes:
        episode.seat_logs.pop(0)
    ordinary.episodes[1].status(1, state="exited", exit_code=1)
    report = verified(target=ordinary.id)

    assert complaints(report) == {"hosted.seats": "fail"}
    assert [item.id for item in report.checklist] == ["identity", "episodes", "scores", "seats", "logs", "replays"]
    assert not observatory.api.called(f"{COW}/")
    assert not observatory.api.called("policy-logs/0")
