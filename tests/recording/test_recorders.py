import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coworld_author.analysis.logs import find_crashes
from coworld_author.evidence.episode import Frame, read_frames
from coworld_author.evidence.recorders import (
    FRAME_BYTES,
    LOG_HEAD_BYTES,
    FrameRecorder,
    LogRecorder,
    Watched,
    Watchlist,
    new_token,
)

TOKEN = new_token().encode()


def watching():
    watchlist = Watchlist()
    watchlist.add(Watched("token", "token 0", TOKEN, 0))
    return watchlist


def record_log(path, data, step):
    watchlist = watching()
    recorder = LogRecorder(path, watchlist, "game-log", None, lambda: 0.0)
    for at in range(0, len(data), step):
        recorder.write(data[at : at + step])
    recorder.close()
    return path.read_bytes(), watchlist.sightings


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.sampled_from([0, 5, 65_520, 65_536, 131_060]), st.integers(0, 30), st.integers(7, 70_000))
def test_a_token_is_seen_and_hidden_wherever_the_stream_is_cut(tmp_path_factory, offset, nudge, step):
    data = b"x" * (offset + nudge) + TOKEN + b"y" * 100
    kept, sightings = record_log(tmp_path_factory.mktemp("log") / "log", data, max(step, offset // 200))
    assert kept == data.replace(TOKEN, b"<token 0>")
    assert [sighting.label for sighting in sightings] == ["token 0"]


def test_a_long_log_keeps_its_ends_and_a_crash_from_its_middle(tmp_path):
    filler = (b"x" * 99 + b"\n") * 50_000
    crash = b'Traceback (most recent call last):\n  File "game.py", line 1\nKeyError: 3\n'
    kept, sightings = record_log(tmp_path / "log", b"first\n" + filler + TOKEN + b"\n" + crash + filler + b"last", 4096)
    assert (kept[:5], kept[-4:], len(sightings)) == (b"first", b"last", 1)
    assert len(kept) < 1.2 * LOG_HEAD_BYTES
    assert [crash.summary for crash in find_crashes(kept.decode())] == ["KeyError: 3"]


def test_a_recording_is_capped_and_its_totals_are_not(tmp_path):
    recorder = FrameRecorder(tmp_path / "frames", watching(), "seat", 0)
    data = bytes(FRAME_BYTES - 10) + TOKEN
    for number in range(20):
        recorder.record(Frame(number, "game", "binary", len(data), data))
    recorder.close()
    frames = list(read_frames(tmp_path / "frames"))
    assert (recorder.traffic.received, recorder.traffic.capped) == (20, True)
    assert 0 < len(frames) < 20
    assert all(frame.cut and TOKEN[:8] not in frame.data for frame in frames)


@pytest.mark.parametrize(
    ("runtime", "says", "log"),
    [
        ("Python", "KeyError", 'Traceback (most recent call last):\n  File "a.py", line 1\nKeyError: 1\n'),
        ("Node", "TypeError", "TypeError: x is not a function\n    at play (/app/a.js:1:2)\n"),
        ("Rust", "out of bounds", "thread 'main' panicked at src/main.rs:2:5:\nindex out of bounds\n"),
        ("Go", "nil map", "panic: assignment to entry in nil map\n\ngoroutine 1 [running]:\n"),
        (
            "Nim",
            "IndexDefect",
            "Traceback (most recent call last)\na.nim(3) a\nError: unhandled exception: [IndexDefect]",
        ),
        ("JVM", "NullPointer", 'Exception in thread "main" java.lang.NullPointerException\n\tat A.main(A.java:3)\n'),
    ],
)
def test_each_runtimes_crash_is_found(runtime, says, log):
    (crash,) = find_crashes(f"listening\n{log}")
    assert crash.runtime == runtime
    assert says in crash.summary


def test_talk_of_errors_is_no_crash():
    assert find_crashes("Error: illegal move, using the fallback\nthe sheep panic: they scatter\n0 exceptions\n") == []
