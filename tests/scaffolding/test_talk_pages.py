"""The talking game as a person plays it on a phone, and its replay."""

import subprocess

import pytest
from playwright.sync_api import expect

from coworld_author import new_project
from tests.support.table import PATIENCE, tables
from tests.support.viewer_host import hosting

pytestmark = pytest.mark.slow

WORDS = "<b>2</b> " + "W" * 120
AT_THE_NEWEST = "chat => chat.scrollTop > 0 && chat.scrollHeight - chat.scrollTop - chat.clientHeight < 2"


@pytest.mark.long
def test_a_person_types_is_refused_tries_again_votes_and_is_heard_in_the_replay(tmp_path, browser_page):
    page, project = browser_page, tmp_path / "ball"
    new_project(project, kind="talk", seats=3)
    # With this, a key that reached the game would be a legal speech.
    with (project / "game/draw.js").open("a") as script:
        script.write('Game.actionForKey = () => "a stray key";')
    page.set_viewport_size({"width": 360, "height": 640})
    box, chat = page.get_by_label("Message"), page.get_by_role("log")

    def my_move():
        expect(page.locator("#status")).to_have_text("Your move", timeout=PATIENCE * 1000)

    with tables(project, tmp_path) as start:
        table = start(3, turns=None, rounds=1)
        table.baseline(1, "act")
        table.baseline(2, "act")
        page.goto(f"http://127.0.0.1:{table.port}/client{table.seat_path(0)}")
        my_move()
        box.fill("a" * 300)
        box.press_sequentially("12")
        box.press("Enter")
        expect(page.locator("#status")).to_contain_text("at most 240 characters")
        expect(box).to_have_value("a" * 300 + "12")
        box.fill(WORDS)
        page.get_by_role("button", name="Send").click()
        expect(chat.get_by_text(WORDS)).to_have_count(1)
        expect(box).to_have_value("")
        my_move()
        box.fill("It was #1.")
        box.press("Enter")
        page.locator(".choices button").first.click()
        assert table.finish()["fallbacks"] == [0, 0, 0]

    end = table.replay()["frames"][-1]
    assert [line["text"] for line in end["view"]["chat"] if line["seat"] == 0] == [WORDS, "It was #1."]
    assert end["actions"][0] == 1
    subprocess.run([project / "tools/build_replay_viewer.sh", tmp_path / "viewer"], check=True)
    with hosting(tmp_path / "viewer", (table.folder / "replay").read_bytes(), compress=True) as host:
        page.goto(host.viewer_url)
        expect(page.locator(".name")).to_have_count(3, timeout=PATIENCE * 1000)
        for turn in (6, 2, 5):
            page.get_by_label("Turn").fill(str(turn))
            expect(page.locator(".speech")).to_have_count(turn)
        assert chat.evaluate(AT_THE_NEWEST)
        assert chat.get_by_text(WORDS).evaluate("line => line.scrollWidth <= line.clientWidth")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
