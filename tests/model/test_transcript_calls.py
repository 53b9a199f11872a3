"""Model calls in the transcript."""

import re

import pytest

from coworld_author.browser.chromium import FLAGS
from coworld_author.evidence.model_calls import MODEL_CALLS, Rule, Source
from coworld_author.report.transcript_parts import EpisodeView
from tests.browser.test_transcript import _CONTRASTS, MARKUP, Parsed, rendered, report_with
from tests.model.paced import Play

WRITTEN = MARKUP.replace("\ud800", "")


def eventful(said="Words"):
    play = Play()
    play.call(prompt=f"Announce. {said}", reply=said, source=Source.SAMPLE)
    play.frame(0, ask=said)
    play.call(0, by_player=True, prompt=said, reply=said, model=said, path=said, fault=said)
    play.call(0, by_player=True, status=429, category=said, source=None, broke=Rule.RATE_LIMIT, reply=said)
    play.frame(0, "seat", move=said)
    play.call(1, status=None, source=None, reply="")
    return play


def test_each_seat_has_its_calls_among_its_frames_and_the_game_its_own(tmp_path):
    view = EpisodeView(eventful().saved(tmp_path), 1000, 100_000)
    game, first, second = view.conversations
    assert [row.source for row in game.rows] == ["sample"]
    assert [row.label if row.kind == "frame" else row.tone for row in first.rows] == [
        *("received", "spoiled", "refused", "sent")
    ]
    assert [(row.whose, row.status) for row in second.rows] == [("by the game", "no answer")]
    assert [[tone for tone, _ in lane.calls] for lane in view.lanes] == [
        *(["answered", "spoiled"], ["spoiled", "refused"], ["spoiled"])
    ]


def test_prompts_and_replies_add_no_element(tmp_path):
    def page(said, folder):
        return rendered(folder, report_with(), [eventful(said).saved(folder)])

    hostile, tame = page(WRITTEN, tmp_path / "a"), page("Words", tmp_path / "b")
    shapes = [[(tag, set(names)) for tag, names in Parsed(page).tags] for page in (hostile, tame)]
    assert shapes[0] == shapes[1]
    assert "Announce. </pre></title>" in Parsed(hostile).text
    assert not {"\x1b", "\u202e"} & set(hostile)


def test_of_thousands_of_calls_the_odd_one_is_shown_and_the_rest_are_counted(tmp_path):
    play = Play()
    for turn in range(2000):
        play.frame(0, turn=turn)
        play.call(0, prompt=f"Rules {'<' * 1500} turn {turn}", fault="cut-off" if turn == 1234 else None)
    page = rendered(tmp_path, report_with(), [play.saved(tmp_path)])
    assert len(page.encode()) < 500_000
    assert all(part in page for part in ("Call 1,235<", "fault: cut-off", "turn 1999<", "2,000 model calls"))
    gaps = re.findall(r"([\d,]+) calls and ([\d,]+) frames not shown", page)
    calls, frames = (sum(int(count.replace(",", "")) for count in counts) for counts in zip(*gaps, strict=True))
    assert (calls + page.count('<li class="call'), frames + page.count('<li class="frame')) == (2000, 2000)


def test_calls_that_cannot_be_read_leave_the_rest_of_the_page(tmp_path):
    episode = eventful().saved(tmp_path)
    (episode.folder / MODEL_CALLS).write_text("{")
    page = rendered(tmp_path, report_with(), [episode])
    assert ('class="track"' in page, 'class="call' in page) == (True, False)


@pytest.mark.long
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_long_words_stay_on_a_phones_screen_and_can_be_read(tmp_path, browser_path, scheme):
    from playwright.sync_api import sync_playwright

    file = tmp_path / "transcript.html"
    file.write_text(rendered(tmp_path, report_with(), [eventful("W" * 900).saved(tmp_path)]), encoding="utf-8")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=browser_path, args=FLAGS)
        page = browser.new_page(viewport={"width": 360, "height": 740}, offline=True, color_scheme=scheme)
        page.goto(file.as_uri(), timeout=120_000)
        page.evaluate("document.querySelectorAll('details').forEach((box) => (box.open = true))")
        edges = page.evaluate("[...document.querySelectorAll('.talk *')].map((e) => e.getBoundingClientRect().right)")
        assert 0 < max(edges) <= 360
        assert min(page.evaluate(_CONTRASTS)) >= 4.5
