"""The official episode, with one fault at a time: each has one finding, from the right check."""

import http.server
import threading

import pytest

from tests.support.cases import CASE_FIELDS, trips
from tests.support.specimen import certify_specimen, complaints, official, unchecked

pytestmark = pytest.mark.slow

SHORT = {"timeout_seconds": 4}


def loose_results(manifest):
    del manifest["game"]["results_schema"]["required"]


def missing_program(manifest):
    manifest["game"]["runnable"]["run"] = ["./no-such-program"]


@pytest.mark.parametrize("hosted", [False, True])
def test_the_sound_specimen_passes(tmp_path, hosted):
    report = certify_specimen(tmp_path, hosted=hosted, quick=True)
    assert complaints(report) == {}
    assert all("process runtime" in reason for reason in unchecked(report).values())
    assert report.exit_code() == 0
    assert report.exit_code(strict=True) == 3
    assert all(score > 0 for score in report.episodes[0].scores)


@pytest.mark.parametrize(
    CASE_FIELDS,
    [
        trips("contract.starts", "fail", "dies-at-start", "status 1 before /healthz answered"),
        trips("contract.starts", "fail", "unhealthy", "answered 503", **SHORT),
        trips("contract.starts", "fail", "", "could not be started", edit=missing_program),
        trips("contract.finishes", "fail", "crashes", "without writing results or a replay"),
        trips("contract.finishes", "fail", "no-replay", "status 0 without writing a replay"),
        trips("contract.finishes", "fail", "hangs", "stopped making progress", **SHORT),
        trips("contract.exits", "fail", "exits-badly", "status 3"),
        trips("contract.exits", "warn", "serves-on", "will time out", **SHORT),
        trips("contract.pages", "fail", "no-pages", "answered 404"),
        trips("contract.bad-token", "fail", "any-token", "was accepted"),
        trips("contract.global-frame", "fail", "mute-global", "no frame"),
        trips("contract.global-ping", "fail", "deaf-global", "no pong", hosted=True),
        trips("results.schema", "fail", "wrong-results", "at `turns`"),
        trips("results.schema", "fail", "cut-results", "is not JSON"),
        trips("results.schema", "fail", "no-scores", '"scores" is a required property'),
        trips("results.schema", "fail", "piped-results", "a pipe"),
        trips("results.scores", "fail", "nan-score", "is NaN"),
        trips("results.scores", "fail", "few-scores", "1 score for 2 seats"),
        trips("replay.present", "fail", "empty-replay", "is empty"),
        trips("replay.intact", "fail", "cut-gzip", "cut short"),
        trips("replay.serves", "fail", "mute-replay", "/replay sent no frame"),
        trips("players.exit", "fail", "player-crashes", "Seat 1 (baseline) exited with status 1"),
        trips("players.exit", "fail", "player-exits-badly", "as the game ended"),
        trips("players.exit", "fail", "player-lingers", "still running", **SHORT),
        trips("players.exit", "fail", "player-crashes", "exited with status 1", hosted=True),
        trips("players.exit", "fail", "player-crashes no-status", "ended its log with a crash", hosted=True),
        trips("players.logs", "fail", "no-seat-logs", "no log for seat 0, 1", hosted=True),
        trips("players.logs", "warn", "empty-seat-logs", "is empty", hosted=True),
        trips("players.status", "fail", "bad-status", "players.0.state", hosted=True),
        trips("players.artifact", "warn", "bad-artifact", "not a whole zip"),
        trips("logs.exceptions", "warn", "logs-traceback", "KeyError: 'move'"),
        trips("logs.timeouts", "warn", "logs-fallbacks", "repeated timeouts"),
    ],
)
def test_one_fault_gives_one_complaint(tmp_path, check_id, status, switches, says, options):
    # Serving the replay starts the game once more, and these faults cannot touch it.
    ignore = ["replay.serves"] if check_id.startswith(("results", "players", "logs")) else []
    report = certify_specimen(tmp_path, switches, quick=True, ignore=ignore, **options)
    assert complaints(report) == {check_id: status}
    finding = report.check(check_id).findings[0]
    assert says in finding.message
    assert finding.remedy
    assert report.exit_code() == (status == "fail")
    assert (tmp_path / "out" / "transcript.html").stat().st_size > 0


def test_missing_scores_fail_even_under_a_loose_schema(tmp_path):
    report = certify_specimen(tmp_path, "no-scores", quick=True, edit=loose_results)
    assert report.check("results.scores").status == "fail"
    assert official(report)["results-conform"] == "pass"


def test_a_crashed_player_is_named_with_its_traceback_and_the_game_is_not_blamed(tmp_path):
    report = certify_specimen(tmp_path, "player-crashes", quick=True, timeout_seconds=600)
    (finding,) = report.check("players.exit").findings
    assert finding.slot == 1
    assert finding.exhibits[0].text.startswith("Traceback")
    assert finding.exhibits[0].text.endswith("ImportError: No module named 'numpy'")
    assert report.episodes[0].ending == "player-crashed"
    assert report.check("contract.finishes").status == "unchecked"
    assert official(report)["smoke-episode"] == "fail"


def test_a_game_that_ends_before_the_first_probe_is_not_called_unhealthy(tmp_path):
    report = certify_specimen(tmp_path, "instant", hosted=True, quick=True, ignore=["replay.serves"])
    assert complaints(report) == {"contract.starts": "warn"}
    assert report.check("results.scores").status == "pass"


def test_a_link_left_as_the_replay_is_not_followed(tmp_path):
    private = tmp_path / "private.txt"
    private.write_text("not for the evidence")
    report = certify_specimen(
        tmp_path,
        "linked-replay",
        quick=True,
        edit=lambda manifest: manifest["game"]["runnable"]["env"].update(SPECIMEN_LINK_TARGET=str(private)),
    )
    assert complaints(report) == {"replay.present": "fail"}
    assert not (tmp_path / "out/episodes/smoke/replay").exists()


def test_an_unusable_fixture_is_reported_once_and_nothing_is_played(tmp_path):
    report = certify_specimen(tmp_path, edit=lambda manifest: manifest["certification"]["game_config"].update(turns=""))
    assert complaints(report) == {"manifest.fixture": "fail"}
    assert report.episodes == []
    assert "manifest.fixture" in report.check("contract.starts").reason


@pytest.mark.trips("image.builds", "replay.bundle")
@pytest.mark.parametrize(("script", "check_id"), [("exit 7", "image.builds"), (': >"$1/index.html"', "replay.bundle")])
def test_a_bad_viewer_hook(tmp_path, script, check_id):
    hook = tmp_path / "project/tools/build_replay_viewer.sh"
    hook.parent.mkdir(parents=True)
    hook.write_text(f'#!/bin/sh\nmkdir -p "$1"\n{script}\n')
    hook.chmod(0o755)
    report = certify_specimen(
        tmp_path, quick=True, edit=lambda manifest: manifest["game"].update(replay_viewer={"bundle": "viewer"})
    )
    assert complaints(report) == {check_id: "fail"}


@pytest.mark.trips("contract.links")
def test_links_are_looked_up_only_when_online(tmp_path):
    asked = []

    class Site(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Site) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        link = {"type": "uri", "value": f"http://127.0.0.1:{site.server_port}/README.md"}
        options = {"select": ["contract.links"], "edit": lambda manifest: manifest["game"]["docs"].update(readme=link)}
        assert certify_specimen(tmp_path, **options).check("contract.links").status == "skip"
        assert asked == []
        report = certify_specimen(tmp_path, online=True, **options)
        site.shutdown()
    assert asked == ["/README.md"]
    assert report.check("contract.links").findings[0].location.pointer == "/game/docs/readme/value"
