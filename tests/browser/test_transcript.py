"""The transcript, from reports made here: what it holds, what it costs, and how it is used."""

import io
import random
import subprocess
import sys
from html.parser import HTMLParser

import pytest
from PIL import Image

from coworld_author.browser.chromium import FLAGS
from coworld_author.evidence.browser import Shot, Visit, save_visits
from coworld_author.evidence.episode import GAME_STDOUT, RESULTS, Episode, Frame, seat_frames
from coworld_author.evidence.episode_record import EpisodeRecord, ProgramRecord, SeatRecord, Traffic
from coworld_author.evidence.folder import Evidence, RunRecord
from coworld_author.report.record import (
    ChecklistItem,
    CheckResult,
    Exhibit,
    Finding,
    Location,
    OfficialStep,
    Report,
    Standing,
)
from coworld_author.report.transcript import render_transcript
from coworld_author.report.transcript_parts import EpisodeView

MARKUP = "</pre></title>\"'><img src=x onerror=alert(1)><script>alert(1)</script>`<b>`\x1b[31m\u202e\ud800"
COMMAND = "coworld-author certify . --select seats.dropped --scenario dropped-seat"


def noise(size=(960, 540)):
    packed = io.BytesIO()
    Image.frombytes("RGB", size, random.Random(1).randbytes(3 * size[0] * size[1])).save(packed, "JPEG", quality=80)
    return packed.getvalue()


def episode_with(folder, name="dropped-seat", said="dealt", picture=None, scores="[7, -3]", **changes):
    folder = folder / "episodes" / name
    for subfolder in ("logs", "frames"):
        (folder / subfolder).mkdir(parents=True)
    (folder / GAME_STDOUT).write_text(f"{said}\nlast line\n", errors="replace")
    (folder / RESULTS).write_text(f'{{"scores": {scores}}}')
    (folder / seat_frames(0)).write_bytes(b"".join(Frame(at, "seat", "text", 1, b"1").to_line() for at in (2, 3)))
    if picture:
        visit = Visit(width=960, height=540, shots=[Shot(at=at) for at in range(4)])
        for index in range(4):
            visit.keep_picture(index, picture)
        save_visits(folder, "140", {"replay": visit})
    played = Traffic(connected_at=1, sent=2, last_sent_at=3, closed_at=8, closed_by="game")
    seats = [
        SeatRecord(slot=0, player="baseline", name=said[:200], program=ProgramRecord(started_at=0), traffic=played),
        SeatRecord(slot=1, player=said[:200], program=ProgramRecord(started_at=0, exited_at=5, exit_code=9)),
    ]
    details = {"ending": "finished", "seconds": 10, "relayed": True, "purpose": said, "detail": said, **changes}
    return Episode(folder, EpisodeRecord(name=name, seats=seats, **details))


def report_with(said="The game stalled.", findings=1, **changes):
    finding = Finding(
        message=said,
        remedy=said,
        episode="dropped-seat",
        reproduce=COMMAND,
        location=Location(file=said, line=3, excerpt=said, caret=4, pointer=said),
        exhibits=[Exhibit(label=said, text=said), Exhibit(label="Elsewhere", text="x", image="../../picture.png")],
    )
    accepted = Finding(message="Accepted.", remedy="None.")
    checks = [
        CheckResult(id="image.user", title="Root", status="waived", reason=said, waived=[accepted]),
        CheckResult(id="seats.dropped", title="A dropped seat", status="fail", findings=[finding] * findings),
        CheckResult(id="seed.repeats", title="Seeds repeat", status="unchecked", reason=said, notes=[said]),
    ]
    fields = {"official_steps": [OfficialStep(id="smoke-episode", status="fail")], "provenance": {"runtime": said}}
    return Report(
        **{"command": "certify", "verdict": "fail", "subject": said[:99], "checks": checks, **fields, **changes}
    )


def rendered(folder, report, episodes=()):
    return render_transcript(report, Evidence(folder, RunRecord(command=report.command), list(episodes)))


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]


def test_what_a_game_wrote_adds_no_element_and_no_control_character(tmp_path):
    def page_saying(said, folder):
        standing = Standing(name=said, episodes=1, mean=1, lowest=1, highest=1)
        item = ChecklistItem(id="a", title=said, status="pass", evidence=[said], links=[f"javascript:{said}"])
        report = report_with(said, obstacle=said, by_player=[standing], by_seat=[standing], checklist=[item])
        return rendered(folder, report, [episode_with(folder, said=said, variant=said)])

    hostile, tame = page_saying(MARKUP, tmp_path / "a"), page_saying("some `words`", tmp_path / "b")
    shapes = [[(tag, set(names)) for tag, names in Parsed(page).tags if tag != "code"] for page in (hostile, tame)]
    assert shapes[0] == shapes[1]
    assert "<script>alert(1)</script>" in Parsed(hostile).text
    assert not {"\x1b", "\u202e", "\ud800"} & set(hostile)
    assert not any(link.startswith("javascript") for link in Parsed(hostile).values("href"))


def test_every_link_leads_somewhere_and_no_file_outside_the_run_is_embedded(tmp_path):
    Image.new("RGB", (4, 4)).save(tmp_path / "picture.png")
    out = tmp_path / "runs/out"
    page = Parsed(rendered(out, report_with(), [episode_with(out)]))
    assert page.values("src") == []
    for link in set(page.values("href")) - {"data:,"}:
        assert link[1:] in page.values("id") if link.startswith("#") else (out / link).is_file(), link


@pytest.mark.slow
def test_it_stays_under_5_mb_and_still_shows_the_episode_that_failed(tmp_path):
    picture, flood = noise(), '"' * 100_000
    episodes = [episode_with(tmp_path, f"episode-{n}", flood, picture if n < 8 else None) for n in range(45)]
    page = rendered(tmp_path, report_with(flood, findings=500), [*episodes, episode_with(tmp_path)])
    assert len(page.encode()) < 5_000_000
    assert '<details class="episode" id="episode-dropped-seat" open>' in page
    assert all(part in page for part in ("data:image/jpeg", "Only the end is shown", "more, in <a"))


def test_a_timeline_places_each_event_and_says_it_in_words(tmp_path):
    _, first, second = EpisodeView(episode_with(tmp_path), 1000).lanes
    assert (first.marks, first.ticks) == ([("start", 0), ("connect", 10), ("close", 80)], "M20 0v1M30 0v1")
    assert first.story == ["started at 0.0 s", "connected at 1.0 s", "2 actions", "closed by the game at 8.0 s"]
    assert (second.marks[-1], second.story[-1]) == (("crash", 50), "exit 9 at 5.0 s")
    assert [(lane.score, lane.share, lane.leads) for lane in (first, second)] == [(7, 100, True), (-3, 0, False)]


@pytest.mark.parametrize("scores", ["[1e308, -1e308]", "[0, 0]", "[NaN, 1]", f"[{10**300}, 1]"])
def test_a_hosted_episode_has_scores_and_no_timeline(tmp_path, scores):
    page = rendered(tmp_path, report_with(command="verify"), [episode_with(tmp_path, origin="hosted", scores=scores)])
    assert 'class="track"' not in page
    assert "nan%" not in page
    assert ('class="bar"' in page) == ("NaN" not in scores)


def test_a_waived_finding_is_shown_last_with_its_reason_and_is_not_to_be_fixed(tmp_path):
    page = rendered(tmp_path, report_with("It runs as root."))
    assert page.index('class="finding fail"') < page.index('class="finding waived"')
    assert "<dt>Waived<dd>It runs as root." in page
    assert "Accepted." not in page.partition('id="findings"')[0]


def test_a_run_with_no_episodes_says_why(tmp_path):
    report = Report(command="certify", verdict="partial", checks=[], obstacle="No engine answers.")
    page = Parsed(rendered(tmp_path, report))
    assert "Could not judge. No engine answers." in page.text
    assert "episodes" not in page.values("id")


def test_the_transcript_loads_neither_pillow_nor_playwright():
    script = "import sys, coworld_author.report.transcript; print({'PIL', 'playwright'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


_CONTRASTS = """() => {
  const light = (colour) => {
    const scale = colour.startsWith("color(") ? 1 : 255;
    const [r, g, b] = colour.match(/[\\d.]+/g).map((n) => n / scale)
      .map((n) => (n <= 0.04045 ? n / 12.92 : ((n + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return /rgba|\\//.test(colour) ? behind(element.parentElement) : colour;
  };
  const written = [...document.querySelectorAll("main *, nav a")].filter((element) => element.innerText?.trim());
  return written.map((element) => {
    const ratio = light(getComputedStyle(element).color) / light(behind(element));
    return Math.max(ratio, 1 / ratio);
  });
}"""


def test_a_person_uses_it_offline_on_a_phone_by_keyboard_in_light_and_dark(tmp_path, browser_path):
    from playwright.sync_api import expect, sync_playwright

    episodes = [episode_with(tmp_path, "smoke", picture=noise((96, 54))), episode_with(tmp_path, said=MARKUP * 3)]
    alone = tmp_path / "attachment/transcript.html"
    alone.parent.mkdir()
    alone.write_text(rendered(tmp_path, report_with(MARKUP * 3), episodes), encoding="utf-8")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=browser_path, args=FLAGS)
        page = browser.new_page(viewport={"width": 360, "height": 740}, offline=True)
        page.set_default_timeout(120_000)
        noticed = []
        for event in ("pageerror", "console", "dialog", "requestfailed"):
            page.on(event, lambda what: noticed.append(what))
        page.goto(alone.as_uri())

        for part in ("#verdict", "#first a", "#official p", "#unchecked a"):
            expect(page.locator(part)).to_be_in_viewport()
        expect(page.locator("#official")).to_contain_text("would stop at smoke-episode")

        page.locator("nav a").last.focus()
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator(".finding.fail h3")).to_be_in_viewport()
        page.get_by_role("button", name="Copy").press("Enter")
        assert page.evaluate("getSelection().toString()") == COMMAND
        page.locator(".finding.fail .id").press("Enter")
        expect(page.locator('[id="check-seats.dropped"]').get_by_role("img", name="failed")).to_be_visible()

        page.locator("#replay .shot").first.press("Enter")
        assert page.locator("dialog[open] img").evaluate("image => image.decode().then(() => image.naturalWidth)") == 96
        page.keyboard.press("Escape")
        page.locator("#episode-smoke > summary").press("Enter")
        page.locator("#episode-smoke .log summary").press("Enter")
        expect(page.locator("#episode-smoke pre")).to_have_text("dealt\nlast line", use_inner_text=True)

        page.evaluate("document.querySelectorAll('details').forEach((box) => (box.open = true))")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        backgrounds = set()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
            assert min(page.evaluate(_CONTRASTS)) >= 4.5
        assert (len(backgrounds), noticed) == (2, [])
