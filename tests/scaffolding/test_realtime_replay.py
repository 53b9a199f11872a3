"""The replay of changes: written and read by the generated Python, and shown by the real viewer."""

import gzip
import json
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from coworld_author import new_project
from tests.scaffolding.upgrades import edit
from tests.support.viewer_host import hosting

pytestmark = pytest.mark.slow

# Plays the league's game, and prints its replay and its frames. The last frames hold values that are easily confused.
RECORD = """
import json
from game.baseline import act
from plumbing.referee import Move
from plumbing.replay import Replay, frames_of
from tests.contract import SETUPS
from tools.repeat_replay import offline_episode

config = SETUPS[1].config(7)
episode = offline_episode(config)
game, frames = episode.referee.rules, [episode.replay.latest]
while game.to_move():
    episode.step({seat: Move(act(game.observe(seat))) for seat in game.to_move() if seat or game.tick > 9})
    frames.append(episode.replay.latest)

odd, pad = Replay(config, 20), "x" * 40
values = [1, True, 1.0, 1, 2**60, 2**60 + 1024, -2**52, 2**52, None, [], {}, [0], [[0]], [1, 2], [2]]
values += [0.1, 0.3, 0.0, -0.0]
values += [{"2": 1, "1": 2}, {"1": 2, "2": 1}, {"1": 3, "2": 1}, {"__proto__": 1}, {"__proto__": 2}, "a", "a"]
odd_frames = [{**frames[0], "view": {**frames[0]["view"], "odd": [pad, value]}} for value in values]
for frame in odd_frames:
    odd.add(frame)
cases = {"game": (episode.replay.whole(), frames), "odd": (odd.whole(), odd_frames)}
print(json.dumps({name: [replay, whole, list(frames_of(replay))] for name, (replay, whole) in cases.items()}))
"""


def python(project, *arguments):
    return subprocess.run([sys.executable, *arguments], cwd=project, capture_output=True, text=True)


@pytest.fixture
def recorded(made_once):
    def fill(folder):
        new_project(folder / "game", kind="realtime")
        subprocess.run([folder / "game/tools/build_replay_viewer.sh", folder / "viewer"], check=True)
        done = python(folder / "game", "-c", RECORD)
        assert done.returncode == 0, done.stderr
        (folder / "cases.json").write_text(done.stdout)

    folder = made_once("realtime-replays", fill)
    return folder, json.loads((folder / "cases.json").read_text())


def test_every_frame_comes_back_exactly_from_far_fewer_bytes(recorded):
    _, cases = recorded
    for replay, frames, read_back in cases.values():
        assert replay["format"] == 2
        assert json.dumps(read_back) == json.dumps(frames)
    replay, frames, _ = cases["game"]
    assert len(json.dumps(replay)) < len(json.dumps(frames)) / 2


def test_a_replay_repeats_until_the_rules_change(recorded, tmp_path):
    project, file = tmp_path / "game", tmp_path / "replay"
    new_project(project, kind="realtime")
    file.write_bytes(gzip.compress(json.dumps(recorded[1]["game"][0]).encode()))
    assert python(project, "-Bm", "tools.repeat_replay", file).stdout == "All 601 frames are the same.\n"
    edit(project / "game/rules.py", "PUSH = 64", "PUSH = 65")
    assert python(project, "-Bm", "tools.repeat_replay", file).stderr.startswith("Frame 1 differs.")
    file.write_bytes(file.read_bytes()[:100])
    assert python(project, "-Bm", "tools.repeat_replay", file).stderr.startswith("Cannot read")


@pytest.mark.long
def test_the_viewer_plays_at_true_speed_and_seeks_to_the_same_frames(recorded, browser_page):
    (folder, cases), page = recorded, browser_page
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    for name, (replay, frames, _) in cases.items():
        with hosting(folder / "viewer", json.dumps(replay).encode(), compress=True) as host:
            page.goto(host.viewer_url)
            expect(page.locator(".name")).to_have_count(4, timeout=60_000)
            page.evaluate("() => { Game.draw = (ctx, scene) => { window.drawn = JSON.stringify(scene.view); }; }")
            if name == "game":
                page.clock.run_for(2500)
                assert page.locator(".turn").inner_text() == "0:02 / 0:30"
            for tick in (600, 1, 333) if name == "game" else range(len(frames)):
                page.get_by_label("Time").fill(str(tick))
                page.clock.run_for(20)
                assert json.loads(page.evaluate("drawn"), parse_int=float) == frames[tick]["view"]
