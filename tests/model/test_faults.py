"""A model that misbehaves, played against the debate."""

import json
from pathlib import Path

import pytest

from coworld_author.evidence.model_calls import Route, Source
from coworld_author.evidence.model_faults import FAULT_NAMES, ModelFault
from coworld_author.harness.sidecar.exchange import Reply, Request
from coworld_author.harness.sidecar.spoiling import spoiled
from tests.model.playing import certify_debate, enabled_debate
from tests.support.specimen import complaints

FRAIL = str(Path(__file__).with_name("frail_debate.py"))
OWN = ["model.faults", "model.blame", "contract.model-outage"]
NEIGHBOURS = ["contract", "results.schema", "results.scores", "replay.intact", "logs.exceptions", "players.exit"]
MOVE = Reply(Source.SCHEMA, '{"motion": "second", "say": "It pays best."}')
VIEWER = """<!doctype html><meta charset="utf-8"><body style="%s"><p id="turn"></p><p id="chat"></p><script>
fetch(new URLSearchParams(location.hash.slice(1)).get("replay")).then((got) => got.json()).then(({ turns }) => {
  let step = 0;
  const show = () => {
    turn.textContent = `Turn ${step + 1} of ${turns.length}`;
    chat.%s = turns[step].map((move) => move?.say).join(" ");
    step = (step + 1) %% turns.length;
  };
  show(), setInterval(show, 300);
});</script>"""


def frail(manifest):
    enabled_debate(manifest)
    manifest["game"]["runnable"]["run"] = ["python", FRAIL]
    manifest["player"][0]["run"] = ["python", FRAIL, "play"]
    manifest["variants"][0]["game_config"]["turns"] = 4


def certified(folder, switches, **options):
    options = {"select": [*OWN, *NEIGHBOURS], "scenarios": ["model-faults", "model-outage"], "edit": frail, **options}
    return certify_debate(folder, switches, **options)


def messages(report, check_id):
    return [finding.message for finding in report.check(check_id).findings]


def request(max_tokens=100, prefill=None):
    turns = [{"role": "user", "content": "Go."}, *([{"role": "assistant", "content": prefill}] if prefill else [])]
    return Request(Route.MESSAGES, {"messages": turns, "max_tokens": max_tokens}, "Go.")


@pytest.mark.parametrize("fault", [ModelFault.MULTI_BYTE, ModelFault.MARKUP, ModelFault.LONG])
def test_odd_text_goes_into_a_move_that_is_still_valid(fault):
    move = json.loads(spoiled(MOVE, fault, request(), 0).text)
    assert move["motion"] == "second"
    assert move["say"] != "It pays best."
    assert 30 < len(move["say"]) < 600


def test_odd_text_goes_on_from_a_prefill():
    rest = spoiled(Reply(Source.SAMPLE, '"motion": 1, "say": "So."}'), ModelFault.LONG, request(prefill="{"), 0)
    assert json.loads("{" + rest.text)["motion"] == 1


def test_any_cut_by_bytes_splits_a_character_in_one_of_two_replies():
    texts = [spoiled(Reply(Source.PLAIN, "So."), ModelFault.MULTI_BYTE, request(), n).text.encode() for n in (0, 1)]
    for length in range(3, 400):
        assert any("\ufffd" in text[:length].decode(errors="replace") for text in texts)


def test_a_tool_call_is_cut_off_in_the_middle_of_its_json():
    cut = spoiled(Reply(Source.SCHEMA, MOVE.text, "move"), ModelFault.CUT_OFF, request(), 0)
    assert (cut.tool, cut.is_cut_off, cut.text) == ("move", True, '{"motion": "second", "say": "')


@pytest.mark.long
def test_a_sound_game_that_gives_up_at_the_first_error_still_meets_every_fault(tmp_path):
    report = certified(tmp_path, "game-asks gives-up reads-spend")
    assert complaints(report) == {}
    assert [report.check(name).status for name in OWN] == ["pass"] * 3
    notes = " ".join(report.check("model.faults").notes)
    assert all(name in notes for fault, name in FAULT_NAMES.items() if fault != ModelFault.THROTTLED)
    log = (tmp_path / "out/episodes/model-faults-spent/logs/game.stdout.log").read_text()
    assert "left 0.0, spent 1.000000 of 1.000000" in log


@pytest.mark.long
@pytest.mark.trips("model.faults")
def test_each_cause_is_one_finding_that_names_its_fault(tmp_path):
    report = certified(tmp_path, "narrator dies-of-503 cuts-bytes no-time-limit", timeout_seconds=4)
    assert complaints(report) == {"model.faults": "fail"}
    crash, damage, wait = messages(report, "model.faults")
    assert "the game's call to the model got HTTP 503, the game exited with status 1" in crash
    assert "got multi-byte text, the game wrote a damaged replay" in damage
    assert "The game still waited for a silent model" in wait


@pytest.mark.long
def test_a_player_that_dies_is_blamed_as_the_player(tmp_path):
    report = certified(tmp_path, "players-ask dies-of-nothing")
    assert complaints(report) == {"model.faults": "fail"}
    assert messages(report, "model.faults") == [
        "When the call of player baseline to the model got an empty reply, player baseline exited with status 1."
    ]
    assert report.check("model.blame").status == "skip"


@pytest.mark.long
@pytest.mark.trips("model.blame")
@pytest.mark.parametrize(
    ("switch", "scenario", "status", "says"),
    [
        ("blames-a-seat", "model-outage", "fail", "it declared that seat 1 had failed"),
        ("shares-the-clock", "model-faults", "warn", "no answer, the game gave a seat a lower score"),
    ],
)
def test_a_seat_that_pays_for_the_games_call_is_found(tmp_path, switch, scenario, status, says):
    report = certified(tmp_path, f"narrator {switch}", scenarios=[scenario])
    assert complaints(report) == {"model.blame": status}
    [message] = messages(report, "model.blame")
    assert says in message


@pytest.mark.long
def test_an_inconclusive_episode_blames_nobody(tmp_path):
    report = certified(tmp_path, "narrator inconclusive", scenarios=["model-outage"])
    assert complaints(report) == {}
    assert [report.check(name).status for name in ("model.blame", "contract.model-outage")] == ["pass"] * 2


@pytest.mark.long
@pytest.mark.parametrize(
    ("switches", "says"),
    [("players-ask no-schema trusts-replies", "exited with status 1"), ("narrator insists-on-json", "stopped making")],
)
def test_failing_on_a_made_up_reply_is_one_finding_that_blocks_the_rest(tmp_path, switches, says):
    report = certified(tmp_path, switches, scenarios=["smoke", "seeded-1", "model-faults"], timeout_seconds=3)
    assert complaints(report) == {"model.faults": "fail"}
    [finding] = report.check("model.faults").findings
    assert "to the model got our made-up reply" in finding.message
    assert says in finding.message
    assert "[[model.sample]]" in finding.remedy
    assert report.check("players.exit").blocked_by == ["model.faults"]


@pytest.mark.long
@pytest.mark.trips("model.viewer")
@pytest.mark.parametrize(
    ("style", "sink", "says"),
    [("overflow-wrap: anywhere", "textContent", []), ("", "innerHTML", ["made an element", "wider than its frame"])],
)
def test_the_models_text_must_stay_text_and_inside_the_viewer(tmp_path, browser_path, style, sink, says):
    def with_viewer(manifest):
        frail(manifest)
        manifest["game"]["replay_viewer"] = {"bundle": "viewer"}

    page, hook = tmp_path / "index.html", tmp_path / "project/tools/build_replay_viewer.sh"
    page.write_text(VIEWER % (style, sink))
    hook.parent.mkdir(parents=True)
    hook.write_text(f'#!/bin/sh\nmkdir -p "$1" && cp "{page}" "$1"\n')
    hook.chmod(0o755)
    report = certified(tmp_path, "game-asks", edit=with_viewer, browser=True, select=["model.viewer"], scenarios=[])
    assert report.check("model.viewer").status == ("warn" if says else "pass")
    assert all(words in message for words, message in zip(says, messages(report, "model.viewer"), strict=True))
