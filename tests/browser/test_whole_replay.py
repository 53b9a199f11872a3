"""Viewers whose clock is run fast. One browser watches them all once; each test judges what it saw of one."""

import asyncio
import json
import math
import random

import pytest

from coworld_author.browser import replays
from coworld_author.browser.chromium import Chromium
from coworld_author.browser.laps import Laps, State
from coworld_author.browser.playback import Watcher
from coworld_author.evidence.browser import Visit
from tests.browser.viewers import NAMES, write_bundle

TURNS = 12
PLAYED = [{"actions": [1, 2], "gains": [3, 5]} for _ in range(TURNS)]
PLAYED[8]["say"] = 'Ha <b id="cwa-markup">x</b>'
REPLAY = json.dumps({"names": NAMES, "turns": PLAYED}).encode()
LAST = [f"Turn {TURNS} of {TURNS}", f"{NAMES[0]}: 36", f"{NAMES[1]}: 60", f"{NAMES[1]} wins!"]
CLOCKS = ["by-date", "by-frames", "by-css", "by-worker"]
OTHERS = ["by-date throws-at-the-end", "by-date trusts-its-clock", "by-date never-loops", "grumbles", "stumbles"]
OTHERS += ["by-date chat-markup", "by-date in-shadow"]


@pytest.fixture(scope="module")
def seen(made_once):
    async def watch_all(folder):
        async with Chromium() as browser:

            async def one(switches):
                viewer = replays.StaticViewer(write_bundle(folder / switches, f"scores {switches}"), REPLAY)
                visits = await replays.watch_ending(Watcher(browser, 60), viewer, math.inf)
                (folder / switches / "visit.json").write_text(visits["ending"].model_dump_json())

            await asyncio.gather(*map(one, CLOCKS + OTHERS))

    folder = made_once("fast-clocks", lambda folder: asyncio.run(watch_all(folder)))
    return lambda switches: Visit.model_validate_json((folder / switches / "visit.json").read_bytes())


@pytest.mark.long
@pytest.mark.parametrize("switches", CLOCKS)
def test_a_viewer_is_seen_to_its_end_however_it_keeps_time(seen, switches):
    visit = seen(switches)
    assert (visit.ending, visit.fault, visit.playthrough.last_pictures[-1]) == ("looped", None, LAST)
    assert visit.playthrough.keeps_real_time == (switches == "by-worker")


@pytest.mark.long
def test_a_minute_of_replay_takes_less(seen):
    visit = seen("by-date")
    assert visit.seconds < 55 <= visit.playthrough.seconds


@pytest.mark.long
def test_an_error_on_the_last_frame_is_seen_again_at_real_speed(seen):
    visit = seen("by-date throws-at-the-end")
    assert (visit.fault.kind, visit.fault.message[:9], visit.errors) == ("raised", "TypeError", [])
    assert 50 < visit.fault.at < 65


@pytest.mark.long
def test_an_error_that_the_fast_clock_caused_is_no_fault_and_the_end_was_not_seen(seen):
    visit = seen("by-date trusts-its-clock")
    assert (visit.fault, visit.ending, visit.playthrough.fault.message) == (None, "unfinished", "no time")


@pytest.mark.long
def test_an_early_error_is_a_fault_if_a_frame_raises_it_and_not_if_loading_does(seen):
    assert (seen("grumbles").fault, seen("grumbles").ending) == (None, "looped")
    assert seen("stumbles").fault.message.startswith("TypeError")


@pytest.mark.long
def test_a_viewer_that_stops_leaves_its_last_picture(seen):
    visit = seen("by-date never-loops")
    assert (visit.ending, visit.playthrough.last_pictures[-1]) == ("stopped", LAST)


@pytest.mark.long
def test_a_seats_markup_is_seen_as_what_it_became_though_it_shows_for_one_turn(seen):
    became = [seen(each).playthrough.markup for each in ("by-date", "by-date chat-markup", "by-date in-shadow")]
    assert became == ["text", "element", None]


@pytest.mark.long
def test_a_viewer_that_plays_inside_a_web_component_is_seen_to_loop(seen):
    visit = seen("by-date in-shadow")
    assert (visit.ending, visit.playthrough.last_pictures[-1]) == ("looped", LAST[:1])


def test_progress_is_that_of_the_longest_counter():
    laps = Laps()
    for turn in range(26):
        laps.add(State(at=1000 * turn, text=turn, counters=[[turn % 10, 9], [turn, 100]]))
        assert laps.progress <= 0.25
    assert laps.progress == 0.25


def ending_of(states, frames_a_second=5):
    """What is first made of states that come a second apart, with the last text's index."""
    laps = Laps()
    for second, state in enumerate(states):
        if second == 0 or state != states[second - 1]:
            laps.add(State(at=1000 * second, frames=frames_a_second * second, **state))
        if end := laps.end(1000 * second, frames_a_second * second):
            return end.how, end.last[-1].text if end.last else None
    return None


def counted(turns):
    return [{"text": turn, "counters": [[turn, turns]]} for turn in range(turns + 1)]


def rippling(state, seconds):
    return [{**state, "picture": second % 7} for second in range(seconds)]


def test_the_end_is_that_of_the_first_lap():
    laps = Laps()
    for second in range(100):
        laps.add(State(at=1000 * second, text=second % 10))
    assert laps.end(100_000, 0).last[-1].at == 9000


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        (counted(20) * 2, ("looped", 20)),
        (counted(2) * 3, ("looped", 2)),
        (counted(20) + rippling(counted(20)[-1], 200), ("stopped", 20)),
        ([{"text": turn} for turn in range(30)] * 6, ("looped", 29)),
        ([{"picture": turn} for turn in range(30)] * 6, ("looped", None)),
        ([{"text": second, "sliders": [[second % 21, 0, 20]]} for second in range(50)], ("looped", 20)),
        ([{"text": -second if second % 30 == 15 else second % 30} for second in range(150)], ("looped", 29)),
        # Each round has a counter of its own; only two words take turns; a pause; the score alone stands still.
        ([{"text": second, "counters": [[second % 6, 5]]} for second in range(300)], None),
        ([{"text": second % 2, "picture": second} for second in range(300)], None),
        (counted(20)[:10] + [counted(20)[9]] * 45 + counted(20)[10:], None),
        ([{"text": min(second, 10), "picture": second} for second in range(600)], None),
    ],
)
def test_only_a_real_end_is_taken_for_one(states, expected):
    assert ending_of(states) == expected


def test_a_viewer_that_draws_other_ticks_in_each_lap_ends_on_its_last_tick():
    """On a busy machine frames fall unevenly, so a later lap shows pictures that the first passed over."""
    last_tick, ended = 100, 0
    for seed in range(400):
        chance, laps, position, end = random.Random(seed), Laps(), 0, None
        for frame in range(600):
            position = (position + chance.randint(1, 10)) % (last_tick + 60)
            tick = min(position, last_tick)
            laps.add(State(at=100 * frame, text=tick, sliders=[[tick, 0, last_tick]]))
            if chance.random() < 0.02 and (end := laps.end(100 * frame, frame)):
                break
        if end and end.is_exact:
            ended += 1
            assert end.last[-1].text == last_tick, seed
    assert ended > 380
