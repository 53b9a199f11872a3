"""The generated replay viewer's controls, in a real browser whose clock the test holds."""

import json
import subprocess

import pytest
from playwright.sync_api import expect

from coworld_author.scaffold.project import new_project
from tests.support.viewer_host import hosting

TURNS = 10
TURN_MS = 1200


@pytest.mark.long
def test_it_plays_pauses_seeks_speeds_up_and_loops(tmp_path, browser_page):
    page = browser_page
    new_project(tmp_path / "game")
    subprocess.run([tmp_path / "game/tools/build_replay_viewer.sh", tmp_path / "viewer"], check=True)
    views = ({"turns_left": TURNS - turn, "chests": [1] * 5, "last_turn": None} for turn in range(TURNS + 1))
    frames = [{"turn": turn, "scores": [turn], "view": view} for turn, view in enumerate(views)]
    replay = json.dumps({"format": 1, "names": ["Someone"], "frames": frames}).encode()

    def shown_after(turns):
        page.clock.run_for(int(turns * TURN_MS))
        return int(page.locator(".score").inner_text())

    with hosting(tmp_path / "viewer", replay, compress=True) as host:
        page.clock.install(time=0)
        page.clock.pause_at(3600)
        page.goto(host.viewer_url)
        expect(page.locator(".name")).to_have_text("Someone", timeout=60_000)
        assert shown_after(1.5) == 2
        page.get_by_role("button", name="Pause").click()
        assert shown_after(1) == 2
        page.get_by_label("Turn").fill("7")
        assert shown_after(0.1) == 7
        page.get_by_label("Speed").select_option("4")
        page.get_by_role("button", name="Play").click()
        assert shown_after(1) == TURNS
        assert shown_after(1.1) == 2
