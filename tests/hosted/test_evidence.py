"""The output folder: what it keeps, what it never holds, and judging it again."""

import copy
import hashlib
import json
import random

import pytest
from click.testing import CliRunner

from coworld_author.cli import main
from coworld_author.commands.verify_saved import verify_evidence
from coworld_author.errors import UsageError
from coworld_author.hosted.logs import masked, placeholder_in, split_game_log
from coworld_author.report.checklist import release_note
from coworld_author.report.record import ChecklistItem, Report
from tests.hosted.observatory import COW, LEAGUE, OTHER_COW, TOKEN, combined_log
from tests.hosted.played import IMAGE
from tests.hosted.wire import Answer, refusal
from tests.support.specimen import complaints, unchecked, write_project

NO_BROWSER = ["hosted.viewer"]


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def invoke(*arguments):
    return CliRunner().invoke(main, ["verify", *map(str, arguments)], catch_exceptions=False)


def test_the_folder_is_judged_again_alike_with_no_server_and_is_left_alone(
    observatory, ordinary, seeded, verified, out, played
):
    first = ordinary.episodes[0]
    first.row["novelty"] = {"kept": True}
    ordinary.episodes[1].fail("results_missing")
    report = verified(ordinary, seeded=seeded, league=LEAGUE, manifest=played.built)
    before, calls = files_in(out), len(observatory.api.calls)
    again = verify_evidence(out, ignore=NO_BROWSER)

    assert (again.checks, again.checklist, again.episodes) == (report.checks, report.checklist, report.episodes)
    assert (files_in(out), len(observatory.api.calls)) == (before, calls)
    episode = files_in(out / "episodes" / first.row["id"])
    assert (episode["replay"], episode["results.json"]) == (first.artifacts["replay"], first.artifacts["results"])
    assert episode["logs/game.stdout.log"] == (played.unseeded[0] / "logs/game.stdout.log").read_bytes()
    assert json.loads(episode["hosted.json"])["row"]["value"] == first.row
    assert b"- [x] Upload smoke passed" in before["hosted-checklist.md"]
    assert b"- [ ] Hosted episodes completed (**fail**)" in before["hosted-checklist.md"]
    assert b"Upload smoke passed" in before["transcript.html"]
    assert (
        report.check("hosted.episodes").findings[0].reproduce
        == f"coworld-author verify --evidence {out} --select hosted.episodes"
    )

    copied = verify_evidence(out, ignore=NO_BROWSER, output_dir=out.with_name("copy"))
    assert (copied.checklist, files_in(out.with_name("copy")).keys()) == (report.checklist, before.keys())


def test_a_local_runs_folder_is_judged_again_too(played):
    saved = Report.model_validate_json((played.folder / "first/report.json").read_bytes())
    again = verify_evidence(played.folder / "first")

    assert (again.command, again.episodes, complaints(again)) == ("run", saved.episodes, {})
    assert again.check("results.scores").status == "pass"


@pytest.mark.trips("hosted.replay-watched", "hosted.docs-read")
def test_only_a_persons_word_ticks_the_last_two_items_and_only_for_one_release(observatory, ordinary, verified, out):
    watched = next(item for item in verified(ordinary).checklist if item.id == "replay-watched")
    assert (watched.status, watched.links[0].partition("#")[0]) == (
        "unchecked",
        f"{observatory.storage.origin}/viewer/index.html?v=2",
    )

    verify_evidence(out, attest=["replay-watched"], attested_by="The author")
    report = verified(ordinary, attest=["docs-read"])
    assert report.check("hosted.replay-watched").notes[0].startswith("Attested by The author at 20")
    assert report.check("hosted.docs-read").notes[0].startswith("Attested by author@example.org at 20")

    observatory.api.fault(f"{OTHER_COW}$", Answer({**observatory.release, "id": OTHER_COW}))
    assert complaints(verified(target=OTHER_COW)) == {"hosted.replay-watched": "warn", "hosted.docs-read": "warn"}


def test_neither_the_token_nor_a_logged_key_is_written_or_printed(observatory, ordinary, out):
    key, first = "ghp_" + "a1" * 18, ordinary.episodes[0]
    first.log(f"caller {TOKEN}\nkey {key}\n")
    first.row["echo"] = observatory.release["echo"] = TOKEN
    ordinary.episodes[1].fail("game_error", f"died with {key}")
    observatory.api.fault("policy-logs", refusal(403, f"{TOKEN} may not"))
    done = invoke(COW, "--request", ordinary.id, "--server", observatory.url, "--ignore", "hosted.viewer", "-o", out)

    assert (done.exit_code, "holds your Softmax token" in done.stdout) == (1, True)
    for written in (done.output.encode(), *files_in(out).values()):
        assert TOKEN.encode() not in written
        assert key.encode() not in written


def test_names_from_the_server_stay_inside_the_folder(observatory, ordinary, verified, out, tmp_path):
    for episode, name in zip(ordinary.episodes, ("../../escaped", str(tmp_path / "absolute"), ".."), strict=True):
        episode.row["id"] = name
        episode.artifacts["logs"] += b"\n\n===== container: ../../../escaped =====\nb'text'"
        observatory.episodes[name] = episode
    report = verified(ordinary)

    assert (complaints(report), [bool(episode.scores) for episode in report.episodes]) == ({}, [True] * 3)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert {path.name for path in (out / "episodes").iterdir()} == {episode.name for episode in report.episodes}


def test_faults_on_every_route_lose_nothing(observatory, ordinary, seeded, verified, out, tmp_path):
    calm = verified(ordinary, seeded=seeded)
    for route in ("whoami", "/certification", "experience-requests", "/results", "/replay$", "/logs", "policy-"):
        observatory.api.fault(route, refusal(429, Retry_After="0"), times=2)
        observatory.api.fault(route, refusal(503), times=1)
        observatory.api.fault(route, cut=True, times=1)
    stormy = verified(ordinary, seeded=seeded, output_dir=tmp_path / "stormy")

    assert not any(fault.times for fault in observatory.api.faults)
    assert (stormy.checks, files_in(tmp_path / "stormy/episodes")) == (calm.checks, files_in(out / "episodes"))


def test_a_rerun_fetches_what_is_missing_or_damaged_and_drops_what_is_not_asked_for(
    observatory, ordinary, seeded, verified, out
):
    lacking, damaged, _ = (episode.row["id"] for episode in ordinary.episodes)
    observatory.api.fault(f"{lacking}/artifacts/results", cut=True)
    report = verified(ordinary, seeded=seeded)
    assert (complaints(report), report.exit_code(), "lacks results.json" in report.obstacle) == ({}, 3, True)

    (out / "episodes" / damaged / "replay").write_bytes(b"{")
    observatory.api.faults.clear()
    observatory.api.calls.clear()
    report = verified(ordinary)
    assert (complaints(report), report.obstacle) == ({}, None)
    assert {call.path.split("/")[-3] for call in observatory.api.called("/artifacts/results")} == {lacking, damaged}
    assert len(list((out / "episodes").iterdir())) == 3


def test_a_rerun_that_gets_nowhere_keeps_the_earlier_verdict(observatory, ordinary, verified, out):
    verified(ordinary)
    before = files_in(out)
    observatory.api.fault("", refusal(503))
    report = verified(ordinary)

    assert (report.exit_code(), report.output_dir, files_in(out)) == (3, None, before)


@pytest.mark.usefixtures("no_sockets")
@pytest.mark.parametrize("seed", range(6))
def test_no_shape_of_reply_is_a_traceback(observatory, ordinary, seeded, verified, out, played, seed):
    dice, respond = random.Random(seed), observatory.api.respond

    def warped(node, chance):
        if dice.random() < chance:
            return dice.choice([None, "", "x", -1, 10**30, 1.5, True, [], {}, [None], {"entries": 1}])
        if isinstance(node, dict):
            return {
                k: warped(v, 0.002 if k == "manifest" else chance) for k, v in node.items() if dice.random() > chance
            }
        return [warped(item, chance) for item in node] if isinstance(node, list) else node

    observatory.api.respond = lambda call: warped(copy.deepcopy(respond(call)), 0.01 + seed % 4 / 50)
    ordinary.episodes[2].fail("player_error", failed_policy_index=seed - 2)
    report = verified(ordinary, seeded=seeded, league=LEAGUE, manifest=played.built, jobs=1)

    assert all(unchecked(report).values())
    assert verify_evidence(out, ignore=NO_BROWSER).checks == report.checks


@pytest.mark.usefixtures("no_sockets")
@pytest.mark.parametrize(
    ("damage", "says"),
    [
        (lambda out: (out / "evidence.json").unlink(), "not a whole evidence folder"),
        (lambda out: (out / "evidence.json").write_text('{"format": 2}'), "cannot be read: format"),
        (lambda out: next(out.glob("episodes/*/hosted.json")).write_text('{"row": {}}'), "cannot be read"),
    ],
)
def test_a_damaged_folder_is_refused_with_the_cause(ordinary, verified, out, damage, says):
    verified(ordinary)
    damage(out)
    with pytest.raises(UsageError, match=says):
        verify_evidence(out)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ([], "Name a release or a request"),
        (["--evidence", "nowhere"], "does not exist"),
        (["--evidence", ".", "--wait"], "--wait cannot go with it"),
        ([COW, "--request", "ereq_1"], "That is one episode"),
        ([COW, "--request", "xreq_404"], "There is no xreq_404"),
        ([COW, "--request", "xreq_1", "--seeded-request", "xreq_1"], "given both"),
        ([COW, "--run", "--policy", "steady:v1"], "Add --yes"),
    ],
)
def test_wrong_usage_exits_2(observatory, arguments, says):
    done = invoke(*arguments, "--server", observatory.url)
    assert (done.exit_code, says in done.stderr) == (2, True)


def test_no_credential_exits_3_with_a_report(observatory, monkeypatch):
    monkeypatch.delenv("COWORLD_AUTHOR_TOKEN")
    done = invoke(COW, "--server", observatory.url, "--format", "json")

    assert (done.exit_code, observatory.api.calls) == (3, [])
    assert "softmax login" in json.loads(done.stdout)["obstacle"]


@pytest.mark.parametrize("fault", [None, pytest.param("throws", marks=pytest.mark.trips("hosted.viewer"))])
def test_the_hosted_viewer_is_watched_in_a_browser(observatory, ordinary, verified, browser_path, fault):
    if fault:
        observatory.viewer_files["index.html"] = b"<p>Loading</p><script>throw new Error('no decoder')</script>"
    result = verified(ordinary, ignore=[]).check("hosted.viewer")

    assert result.status == ("fail" if fault else "pass")
    assert all("no decoder" in f.message and "never plays" in f.remedy for f in result.findings)
    assert TOKEN not in str(observatory.storage.calls)


@pytest.mark.parametrize("text", ['it\'s "x" \\n é 潮\ttab\r\nnext\n', "it's plain\n", "b'nested'\n"])
def test_a_log_comes_out_of_its_bytes_literal_unchanged(text):
    files = split_game_log(combined_log(text, "calls\n").decode())
    assert files == {"logs/game.stdout.log": text, "logs/llm-sidecar.log": "calls\n"}


def test_a_literal_that_was_printed_over_several_lines_is_read_too():
    assert split_game_log("===== container: game =====\nb'one\ntwo'\n") == {"logs/game.stdout.log": "one\ntwo\n"}


def test_notices_are_told_from_logs():
    assert placeholder_in("Error type: game_unhealthy\n\nIt exited") == "Error type: game_unhealthy"
    assert placeholder_in("turn 1\nError type: none") is None


def test_a_private_key_is_masked_whole_and_ordinary_values_are_left():
    key = "-----BEGIN PRIVATE KEY-----\n" + "MIIEvQ1x" * 8 + "\n"
    plain = "max_token=4096 commit=0123456789abcdef0123\n"
    assert masked(plain + key) == (f"{plain}<credential>\n", {"a private key": "<credential>"})


def test_the_release_note_keeps_untrusted_text_as_text():
    private = "http://127.0.0.1/replay?grant=1"
    evidence = ["- [x] <img src=x> [a](b) *c* @d #1 http://e\n# f", "1. g"]
    items = [
        ChecklistItem(id="logs", title="Logs", status="warn", evidence=evidence, links=["http://127.0.0.1/a> <b"]),
        ChecklistItem(
            id="replay-watched", title="Watched", status="pass", evidence=[f"Saw {private}"], links=[private]
        ),
    ]
    note = release_note(Report(command="verify", verdict="pass", checks=[], checklist=items))

    assert note.splitlines()[4:] == [
        "- [ ] Logs (**warn**)",
        r"  - \- \[x\] \<img src=x\> \[a\](b) \*c\* @<!-- -->d #<!-- -->1 http:<!-- -->//e\\n# f",
        r"  - 1\. g",
        "  - <http://127.0.0.1/a%3E%20%3Cb>",
        "- [x] Watched",
        "  - Saw (an address)",
    ]


def test_a_game_hosted_player_file_is_traced_by_its_digest(observatory, verified, tmp_path):
    built = write_project(tmp_path / "project", hosted=True, image="specimen:1")
    uploaded = json.loads(built.read_text())
    uploaded["player"][0]["file"] = f"sha256:{hashlib.sha256((built.parent / 'seat_file.py').read_bytes()).hexdigest()}"
    uploaded["game"]["runnable"]["image"] = IMAGE
    observatory.release["manifest"] = uploaded
    result = verified(manifest=built).check("hosted.package")
    assert result.notes[0].endswith("1 image or file reference traced.")
    assert result.status == "unchecked"
    assert result.reason.startswith("game.runnable.image could not be compared")

    (built.parent / "seat_file.py").write_text("changed")
    assert complaints(verified(manifest=built)) == {"hosted.package": "fail"}
