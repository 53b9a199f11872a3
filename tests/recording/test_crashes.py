"""What each runtime prints as it crashes, and lines that only look like it."""

import pytest

from coworld_author.analysis.logs import find_crashes

PYTHON = 'Traceback (most recent call last):\n  File "game.py", line 3, in <module>\n    step()\n'
GROUP = """\
  + Exception Group Traceback (most recent call last):
  |   File "game.py", line 9, in main
  | ExceptionGroup: unhandled errors in a TaskGroup (1 sub-exception)
  +-+---------------- 1 ----------------
    | Traceback (most recent call last):
    |   File "game.py", line 4, in step
    | KeyError: 'move'
    +------------------------------------"""


@pytest.mark.parametrize(
    ("runtime", "printed", "says"),
    [
        ("Python", f"{PYTHON}KeyError: 'move'", "KeyError: 'move'"),
        ("Python", f"{PYTHON}KeyError: 1\n\nDuring handling of the above exception:\n\n{PYTHON}OSError", "OSError"),
        ("Python", GROUP, "KeyError: 'move'"),
        ("Node", "game.js:3\n  x.y;\n  ^\n\nTypeError: x is null\n    at step (game.js:3:5)", "TypeError: x is null"),
        ("Node", "RangeError [ERR_OUT_OF_RANGE]: too big\n    at read (node:buffer:8:9)", "ERR_OUT_OF_RANGE"),
        ("Node", "DOMException [AbortError]: aborted\n    at new DOMException (node:dom:5:5)", "AbortError"),
        ("Node", "[UnhandledPromiseRejection: rejected with the reason 7] {\n  code: 'ERR'\n}", "reason 7"),
        ("Rust", "thread 'main' panicked at src/main.rs:4:5:\nindex out of bounds", "index out of bounds"),
        ("Rust", "thread 'tokio-runtime-worker' (71) panicked at src/net.rs:9:1:\nno seat", "no seat"),
        ("Rust", "thread 'main' has overflowed its stack\nfatal runtime error: stack overflow", "overflowed"),
        ("Go", "panic: send on closed channel\n\ngoroutine 7 [running]:\nmain.step()\n\tmain.go:9", "closed channel"),
        ("Go", "fatal error: concurrent map writes\n\ngoroutine 7 [running]:", "concurrent map writes"),
        ("Go", "2026/01/02 03:04:05 http: panic serving 127.0.0.1:5: nil map\ngoroutine 7 [running]:", "nil map"),
        ("Nim", "game.nim(12) step\nError: unhandled exception: key not found [KeyError]", "[KeyError]"),
        ("Nim", "Traceback (most recent call last)\ngame.nim(3) step\nSIGSEGV: Illegal storage access.", "SIGSEGV"),
        ("JVM", 'Exception in thread "main" java.lang.NullPointerException\n\tat Game.step(Game.java:3)', "NullP"),
        ("JVM", '\x1b[31mException in thread "pool-1" java.lang.Error: no\x1b[0m\r\n\tat Game.run(Game.kt:3)', "no"),
    ],
)
def test_a_crash_is_found_once_with_the_line_that_explains_it(runtime, printed, says):
    (crash,) = find_crashes(f"listening\n{printed}\nturn 9\n")
    assert crash.runtime == runtime
    assert says in crash.summary


@pytest.mark.parametrize(
    "line",
    ["seat 1 says: don't panic: it is a bluff", "Error: illegal move\nturn 4", "0 Exceptions", "panics=0  at turn 3"],
)
def test_talk_of_errors_is_no_crash(line):
    assert find_crashes(f"{line}\n") == []


@pytest.mark.parametrize(
    ("printed", "place"),
    [
        (f'{PYTHON}  File "/usr/lib/python3.12/json/decoder.py", line 355, in raw_decode\nValueError: no', "game.py:3"),
        ('Traceback (most recent call last):\n  File "/v/site-packages/ws/server.py", line 5, in f\nEOFError', None),
        (
            "/src/game.nim(90) main\n/src/sim.nim(12) step\n/nim/lib/system/fatal.nim(53) sysFatal\n"
            "Error: unhandled exception: index 9 not in 0 .. 3 [IndexDefect]",
            "/src/sim.nim:12",
        ),
        ("Traceback (most recent call last)\ngame.nim(3) step\nSIGSEGV: Illegal storage access.", "game.nim:3"),
        ("thread 'main' panicked at src/main.rs:4:5:\nindex out of bounds", "src/main.rs:4"),
        (
            "panic: nil map\n\ngoroutine 7 [running]:\npanic({0x1})\n\t/usr/local/go/src/runtime/panic.go:770 +0x1\n"
            "main.step()\n\t/app/step.go:9 +0x1d\nmain.main()\n\t/app/main.go:2 +0x1",
            "/app/step.go:9",
        ),
        ("TypeError: no\n    at f (/app/node_modules/ws/a.js:1:2)\n    at step (/app/game.js:3:5)", "/app/game.js:3"),
        ('Exception in thread "main" java.lang.Error\n\tat Game.step(Game.java:3)', "Game.java:3"),
    ],
)
def test_a_crash_is_placed_at_the_innermost_line_outside_libraries(printed, place):
    (crash,) = find_crashes(f"listening\n{printed}\n")
    assert crash.place == place
