"""A study's transcript, in a real browser."""

import pytest

from coworld_author.evidence.folder import Evidence, RunRecord
from coworld_author.report.transcript import render_transcript
from tests.balancing.made_up import studied, werewolf

MARKUP = "<img src=x onerror=alert(1)>\"'</svg>"


def marked_up(dice, strengths):
    results = werewolf({3: 0, 4: 0.4}, roles=True)(dice, strengths)
    return {**results, "roles": [role.replace("wolf", MARKUP) for role in results["roles"]]}


@pytest.mark.long
@pytest.mark.parametrize("width", [1280, 360])
def test_the_charts_show_the_study_and_keep_names_as_text(tmp_path, browser_page, width):
    report = studied(tmp_path, marked_up, 3, 4, players=[MARKUP])
    (tmp_path / "page.html").write_text(render_transcript(report, Evidence(tmp_path, RunRecord(command="balance"))))
    page = browser_page
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((tmp_path / "page.html").as_uri())
    assert page.locator("img[src=x]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert f"{MARKUP} never wins" in page.inner_text("#answers")
    captions = " ".join(page.locator(".chart figcaption").all_inner_texts())
    for subject in ("by player", "by seat", "by role", "by size of table", "Who beats whom", "OpenSkill ratings"):
        assert subject in captions
    assert page.locator("#ratings polyline").count() == len(report.balance.ratings) == 5

    row = page.locator(".chart", has_text="First places").last.locator("tr", has_text="villager")
    dot, track = row.locator(".dot").bounding_box(), row.locator(".range").bounding_box()
    (share,) = (side.value for side in report.balance.rosters[-1].wins_by_side if side.name == "villager")
    assert (dot["x"] + dot["width"] / 2 - track["x"]) / track["width"] == pytest.approx(share, abs=0.01)
