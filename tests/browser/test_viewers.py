"""One browser watches every kind of viewer once; each test judges what it saw of one."""

import asyncio
from types import SimpleNamespace

import pytest
from PIL import Image

from coworld_author.browser.chromium import Chromium
from coworld_author.browser.playback import Watcher, is_playing, undisturbed
from coworld_author.browser.replays import StaticViewer, watch_and_rule_out_gzip
from coworld_author.evidence.browser import Miss, Shot, Visit, is_name, save_visits, visit_of
from tests.browser.viewers import NAMES, episode_in, judged, watch


def trips(check_id, status, switches, how, says):
    return pytest.param(check_id, status, switches, how, says, id=switches, marks=pytest.mark.trips(check_id))


FAULTS = [
    trips("replay.viewer-assets", "fail", "root-asset", "wide", "/app.js is outside the path prefix"),
    trips("replay.viewer-errors", "fail", "throws", "wide", "TypeError: Cannot read properties of undefined"),
    trips("replay.viewer-errors", "warn", "grumbles", "wide", "raised an error, and played on: Error: no sound"),
    trips("replay.viewer-assets", "warn", "pins-origin", "wide", "not from the platform's public bucket"),
    trips("replay.viewer-draws", "fail", "blank", "wide", "stayed blank"),
    trips("replay.viewer-draws", "fail", "never-fetches", "wide", "names. It shows: Loading…"),
    trips("replay.viewer-advances", "fail", "freezes", "wide", "stays on one picture"),
    trips("replay.viewer-advances", "warn", "short", "wide", "played for a moment"),
    trips("replay.viewer-advances", "warn", "spins", "wide", "still says that it is loading"),
    trips("replay.viewer-gzip", "fail", "ignores-gzip", "gzip", "not the gzip copy"),
    trips("replay.viewer-ready", "fail", "ready-at-once", "wide", "before its replay had arrived"),
    trips("replay.viewer-ready", "fail", "draws-late", "wide", "before it had drawn anything"),
    trips("replay.viewer-ready", "fail", "never-ready", "wide", "never `ready`"),
    trips("replay.viewer-names", "fail", "omits-names", "narrow", "shows no seat's name"),
    trips("replay.viewer-narrow", "warn", "too-wide styled-names", "narrow", "is 708 px wide"),
    trips("replay.viewer-narrow", "warn", "canvas-names", "narrow", "a name is cut off"),
    trips("replay.viewer-corrupt", "warn", "hides-errors", "corrupt", "shows no error"),
    trips("replay.viewer-broken-seat", "fail", "needs-actions", "gap", "With a broken seat in the replay, the viewer"),
    trips("replay.viewer-loops", "warn", "never-loops", "to-end", "did not start again"),
]
SOUND = [
    ("reads-query blocked-style", "to-end"),
    ("worker", "gzip"),
    ("webgl", "narrow"),
    ("pixel-font", "narrow"),
    ("", "corrupt"),
    ("pins-origin trusts-bucket", "gzip"),
    ("pins-origin trusts-bucket", "corrupt"),
]


class ImpatientWatcher(Watcher):
    """The faulty viewers wait out the whole watch; the long timeout is for a loaded machine."""

    longest_watch = 3.0


@pytest.fixture(scope="module")
def seen(made_once):
    async def watch_all(folder):
        async with Chromium() as browser:
            room = asyncio.Semaphore(4)

            async def one(switches, how):
                async with room:
                    await watch(ImpatientWatcher(browser, 120), folder / f"{switches}-{how}", switches, how)

            await asyncio.gather(*(one(*case) for case in (*SOUND, *(fault.values[2:4] for fault in FAULTS))))

    folder = made_once("viewers", lambda folder: asyncio.run(watch_all(folder)))
    return lambda switches, how: folder / f"{switches}-{how}"


def complaints(results):
    return {name: result.status.value for name, result in results.items() if result.findings}


def statuses(results, *names):
    return [results[f"replay.viewer-{name}"].status.value for name in names]


@pytest.mark.long
@pytest.mark.parametrize(("check_id", "status", "switches", "how", "says"), FAULTS)
def test_one_fault_is_one_finding(seen, tmp_path, check_id, status, switches, how, says):
    results = judged(seen(switches, how), how, tmp_path)
    assert complaints(results) == {check_id: status}
    [finding] = results[check_id].findings
    assert says in finding.message
    assert "127.0.0.1" not in finding.model_dump_json()


@pytest.mark.long
def test_what_follows_a_failure_is_unchecked_and_the_failure_has_its_picture(seen, tmp_path):
    results = judged(seen("blank", "wide"), "wide", tmp_path)
    assert statuses(results, "errors", "advances", "ready") == ["pass", "unchecked", "unchecked"]
    [picture] = results["replay.viewer-draws"].findings[0].exhibits
    with Image.open(seen("blank", "wide") / picture.image) as image:
        assert (image.size, image.getcolors()) == ((960, 540), [(960 * 540, (255, 255, 255))])


@pytest.mark.long
def test_a_lost_asset_leaves_the_rest_to_be_judged_when_the_viewer_plays(seen, tmp_path):
    assert statuses(judged(seen("root-asset", "wide"), "wide", tmp_path), "draws", "advances") == ["pass", "pass"]


def test_a_damaged_replay_is_not_put_down_to_the_viewer(tmp_path):
    episode = episode_in(tmp_path)
    episode.folder.mkdir(parents=True)
    (episode.folder / "replay").write_bytes(b'{"turns": [1, 2')
    save_visits(episode.folder, "", {"replay": Visit(errors=["SyntaxError"])})
    assert judged(tmp_path, "wide", tmp_path)["replay.viewer-errors"].blocked_by == ["replay.intact"]


@pytest.mark.long
def test_a_viewer_that_reads_only_the_query_plays_and_loops_and_a_blocked_style_only_warns(seen, tmp_path):
    results = judged(seen(*SOUND[0]), "to-end", tmp_path)
    assert complaints(results) == {"replay.viewer-assets": "warn"}
    assert "Content-Security-Policy" in results["replay.viewer-assets"].findings[0].message
    assert statuses(results, "errors", "draws", "advances", "ready", "loops") == ["pass"] * 5


@pytest.mark.long
def test_webassembly_in_a_worker_is_no_false_alarm(seen, tmp_path):
    results = judged(seen("worker", "gzip"), "gzip", tmp_path)
    assert statuses(results, "assets", "errors", "draws", "advances", "gzip", "ready") == ["pass"] * 6


@pytest.mark.long
@pytest.mark.parametrize(("switches", "reason"), [("webgl", "webgl canvas"), ("pixel-font", "dots on a canvas")])
def test_names_that_may_be_drawn_as_pixels_are_unchecked(seen, tmp_path, switches, reason):
    results = judged(seen(switches, "narrow"), "narrow", tmp_path)
    assert statuses(results, "names", "narrow") == ["unchecked", "pass"]
    assert reason in results["replay.viewer-names"].reason
    assert not visit_of(episode_in(seen(switches, "narrow")), "narrow").shots[-1].canvas_blank


@pytest.mark.long
@pytest.mark.parametrize("switches", ["too-wide styled-names", "canvas-names"])
def test_names_are_read_from_a_control_a_style_and_a_canvas(seen, tmp_path, switches):
    assert statuses(judged(seen(switches, "narrow"), "narrow", tmp_path), "names") == ["pass"]


@pytest.mark.long
def test_an_error_for_corrupt_bytes_is_recognised(seen, tmp_path):
    result = judged(seen("", "corrupt"), "corrupt", tmp_path)["replay.viewer-corrupt"]
    assert (result.status, result.notes[0][:33]) == ("pass", "It shows: Cannot show this replay")


@pytest.mark.long
def test_a_viewer_that_trusts_only_its_own_origin_and_the_bucket_is_sound(seen, tmp_path):
    results = judged(seen("pins-origin trusts-bucket", "gzip"), "gzip", tmp_path)
    assert statuses(results, "assets", "errors", "draws", "advances", "gzip", "ready") == ["pass"] * 6


@pytest.mark.long
def test_refusing_an_origin_is_not_taken_for_an_error_about_corrupt_bytes(seen, tmp_path):
    result = judged(seen("pins-origin trusts-bucket", "corrupt"), "corrupt", tmp_path)["replay.viewer-corrupt"]
    assert "JSON" in result.notes[0]


PLAYING = [Shot(at=at, changed=at > 0) for at in range(4)]
STILL = [Shot(at=at) for at in range(4)]
UNTOUCHED = {"posted": [{"type": "ready", "at": 0.5}], "at_ready": "canvas-untouched"}


@pytest.mark.parametrize(
    ("seen_so", "expected"),
    [
        ({"shots": STILL, "text_states": 10}, {"advances": "warn"}),
        ({"shots": [*STILL, Shot(at=12, changed=True)]}, {"advances": "unchecked"}),
        ({"shots": STILL, "expects_replay": True}, {"draws": "fail", "advances": "unchecked"}),
        ({"shots": STILL, "errors": ["Error: no WebGL"], "webgl": "refused"}, {"errors": "unchecked"}),
        ({"hung": True}, {"errors": "fail", "draws": "unchecked"}),
        ({"hung": True, "webgl": "used"}, {"errors": "unchecked"}),
        (
            {"shots": STILL, "misses": [Miss(url="https://a.test/x", kind="fetch", cause="fenced")]},
            {"advances": "unchecked"},
        ),
        (
            {"shots": STILL, "misses": [Miss(url="r", kind="replay", cause="status", detail="404")]},
            {"assets": "unchecked"},
        ),
        ({"shots": STILL, "misses": [Miss(url="https://a.test/x", kind="script", cause="policy")]}, {"assets": "fail"}),
        ({"shots": PLAYING, "misses": [Miss(url="eval", kind="script", cause="policy")]}, {"assets": "pass"}),
        (
            {"shots": PLAYING, "misses": [Miss(url="x.json", kind="fetch", cause="status", detail="404")]},
            {"assets": "warn"},
        ),
        ({"shots": STILL, "sockets": [{"url": "/replay", "place": "outside-prefix"}]}, {"assets": "fail"}),
        ({"shots": [Shot(at=-1, canvas_blank=True), *PLAYING], **UNTOUCHED}, {"ready": "fail"}),
        ({"shots": PLAYING, **UNTOUCHED}, {"ready": "pass"}),
        ({"shots": PLAYING, "misses": [Miss(url="a.png", kind="image", cause="status")]}, {"assets": "warn"}),
        ({"shots": PLAYING, "misses": [Miss(url="/api", kind="fetch", cause="outside-prefix")]}, {"assets": "warn"}),
        ({"shots": PLAYING, "console": ["wasm streaming compile failed"]}, {"errors": "pass"}),
        ({"shots": PLAYING, "errors": ["unwind"], "raised_at": 0.1}, {"errors": "warn", "advances": "pass"}),
        ({"shots": PLAYING, "errors": ["RuntimeError"], "raised_at": 2.5}, {"errors": "fail"}),
        ({"shots": STILL, "console": ["WebGL2 is not available in this worker"]}, {"advances": "unchecked"}),
        ({"shots": STILL, "expects_replay": True, "sockets": [{"url": "/", "place": "elsewhere"}]}, {"draws": "fail"}),
        ({"trouble": "No browser."}, {"assets": "unchecked", "draws": "unchecked"}),
    ],
)
def test_only_what_is_the_viewers_own_doing_fails_it(tmp_path, seen_so, expected):
    episode = episode_in(tmp_path)
    episode.folder.mkdir(parents=True)
    save_visits(episode.folder, "", {"replay": Visit(**seen_so)})
    assert statuses(judged(tmp_path, "wide", tmp_path), *expected) == list(expected.values())


def saved(folder, visit, how="wide"):
    episode = episode_in(folder, how)
    episode.folder.mkdir(parents=True)
    save_visits(episode.folder, "", {"replay": visit})
    return episode


@pytest.mark.parametrize(
    ("seen_so", "says", "remedy"),
    [
        ({"shots": STILL, "text": ["Wait", "Bad tick"], "last_text": ["Bad tick"]}, "It shows: Bad tick", "playback"),
        ({"shots": STILL, "last_text": ["Loading"], "says_loading": True}, "It shows: Loading", "where loading stops"),
        ({"shots": [Shot(at=0, blank=True)], "console": ["bad magic"]}, "It logs: bad magic", "Draw the first frame"),
        ({"shots": STILL, "errors": ["abort"], "last_text": ["Too old"]}, "It shows: Too old", "first error"),
        ({"posted": [{"type": "error", "at": 1}], "last_text": ["Too old"]}, "replay: Too old", "what the game writes"),
        (
            {"shots": STILL, "last_text": ["No core"], "misses": [Miss(url="a.wasm", kind="script", cause="status")]},
            "It shows: No core",
            "correct its name",
        ),
    ],
)
def test_a_viewer_that_does_not_play_is_quoted_and_the_remedy_fits(tmp_path, seen_so, says, remedy):
    saved(tmp_path, Visit(**seen_so))
    [finding] = [finding for result in judged(tmp_path, "wide", tmp_path).values() for finding in result.findings]
    assert says in finding.message
    assert remedy in finding.remedy


def test_an_error_that_only_a_broken_seat_raises_is_reported_though_the_viewer_plays_on(tmp_path):
    saved(tmp_path, Visit(shots=PLAYING, errors=["TypeError"], raised_at=0.1), "gap")
    assert complaints(judged(tmp_path, "gap", tmp_path)) == {"replay.viewer-broken-seat": "warn"}


@pytest.mark.parametrize(("shots", "status"), [(PLAYING, "warn"), (STILL, "fail")])
def test_a_replay_that_only_looks_damaged_is_not_failed_when_its_viewer_plays_it(tmp_path, shots, status):
    episode = saved(tmp_path, Visit(shots=shots))
    (episode.folder / "replay").write_bytes(b'{"version": 1}\n1,2\n3,4')
    assert complaints(judged(tmp_path, "wide", tmp_path, also=["replay.intact"])) == {"replay.intact": status}


def test_a_slow_load_takes_nothing_from_the_time_to_move(monkeypatch):
    visit = Visit()

    async def look(**_):
        at = len(visit.shots)
        visit.shots.append(Shot(at=at, blank=at < 20, changed=at >= 20))

    async def at_once(*_):
        pass

    watcher = Watcher(None, 60)
    monkeypatch.setattr("coworld_author.browser.playback.asyncio", SimpleNamespace(sleep=at_once))
    tab = SimpleNamespace(visit=visit, look=look, hurry=at_once)
    asyncio.run(watcher._look_until(tab, is_playing, measure=False))
    assert visit.advanced


@pytest.mark.parametrize(("shots", "plain_too"), [(PLAYING, False), (PLAYING[:2], True)])
def test_gzip_is_not_suspected_of_an_error_that_comes_during_playback(tmp_path, shots, plain_too):
    visit = Visit(shots=shots, errors=["TypeError"], replay_arrived_at=0)
    watcher = SimpleNamespace(watch=lambda *_, **__: asyncio.sleep(0, visit))
    visits = asyncio.run(watch_and_rule_out_gzip(watcher, StaticViewer(tmp_path, b"", compress=True)))
    assert ("uncompressed" in visits) == plain_too


def test_a_visit_that_a_change_of_network_spoiled_is_made_again():
    changed = "net::ERR_NETWORK_CHANGED"
    spoiled = [
        Visit(misses=[Miss(url="r", kind="replay", cause="network", detail=changed)]),
        Visit(sockets=[{"url": "global", "place": "prefix", "error": changed}]),
        Visit(trouble=f"Page.goto: {changed}"),
    ]

    def outcome_of(visits):
        return asyncio.run(undisturbed(lambda: asyncio.sleep(0, visits.pop(0))))

    assert outcome_of([*spoiled, Visit(shots=PLAYING)]).advanced
    assert "network kept changing" in outcome_of(spoiled * 9).trouble


@pytest.mark.parametrize(
    ("line", "name", "expected"),
    [
        ('IT\'S-A "BOT"', NAMES[1], True),
        ("1. 潮騒の… 40", NAMES[0], True),
        ("潮騒の 40", NAMES[0], True),
        ("Very-Long-Team", NAMES[1], True),
        ("Player 1 (Owner)", NAMES[1], False),
        ("Loading…", NAMES[0], False),
    ],
)
def test_a_shortened_name_is_still_the_name(line, name, expected):
    assert is_name(line, name) == expected
