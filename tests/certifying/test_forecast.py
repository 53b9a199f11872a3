"""The official `certify` and our forecast are given every switch of the specimen, and must agree."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.oracle import official_certify
from tests.support.specimen import SPECIMEN, certify_specimen, official, write_project

# The official certifier refuses each of these, so each is played alone.
REFUSED_AT_ONCE = [
    *("any-token", "crashes", "cut-results", "dies-at-start", "exits-badly", "logs-secret", "no-pages", "no-replay"),
    *("no-scores", "player-exits-badly", "wrong-results", "insists-on-waits", "ascii-names"),
]
# These may take it the whole timeout.
REFUSED_IN_THE_END = [
    *("empty-greeting", "hangs", "mute-global", "mute-replay", "needs-its-viewers wall-clock", "never-connects"),
    *("player-crashes", "player-lingers", "serves-on", "slow-health", "unhealthy", "off-by-one", "prints-secret"),
]
# It sees nothing wrong with these, so they can share an episode.
ACCEPTED = [
    "access-log artifact bad-declaration big-frame blames-another calls-model chunked constant-scores "
    "counts-ticks cuts-names declares-absence dies-on-drop eats-memory endless-lobby events few-roles gzip "
    "ignores-seed ignores-sigterm leaks-field league-crashes logs-fallbacks long-note memory-in-replay "
    "needs-capability needs-model negative-slots never-gives-up never-ready no-player-pong odd-events private-folder "
    "replay-file-only retries-for-ever roles shared-tokens shows-environment shows-seed slow-write token-in-replay "
    "token-on-global token-to-seats trusts-input two-seats-only waits-for-ever wraps-slots",
    "bad-artifact binary cooperative cut-gzip deflate effort-is-free first-come fixed-default-seed jittery-baseline "
    "one-board quiet-lobby random-baseline reconnects short-games-pinned timestamps token-decides unseeded-dice",
    "acts-last file-artifact-only few-scores leaves-early never-acts one-deadline wall-clock",
    "nan-score logs-traceback idle-draws old-baseline puzzled-baseline scores-by-arrival telltale",
]
FILE_PLAYERS = [
    ("echoes-seats empty-seat-logs no-status trusts-files", "pass"),
    ("bad-status", "pass"),
    ("no-seat-logs", "fail"),
    ("deaf-global", "fail"),
    ("player-hangs", "pass"),
]
NOT_COMPARED = {
    "results-first": "the official runner races the seats' logs, which come after the results",
    "instant": "the official runner races it",
    "green-too-soon": "the players race it",
    "short-window": "the players race it",
    "strict-order": "the players race each other",
    "piped-results": "the official runner would read the pipe for ever",
    "linked-replay": "the link leads to another file on each side of the mount",
    "empty-replay": "we fail it, and do not go on to serve it",
    "floods-log": "it is a stress case",
    "huge-replay": "it is a stress case",
    "confused-commissioner": "it is no switch of an episode",
}
SHORT_SECONDS, AMPLE_SECONDS = 6, 60
CASES = [
    *((switches, False, "fail") for switches in REFUSED_AT_ONCE + REFUSED_IN_THE_END),
    *((switches, False, "pass") for switches in ACCEPTED),
    *((switches, True, verdict) for switches, verdict in FILE_PLAYERS),
]


def test_every_switch_is_compared_or_excused():
    # These wrap the game in a command of their own, which the fixture does not run.
    wrappers = {"chatty.py", "rare_faults.py"}
    source = "".join(path.read_text("utf-8") for path in SPECIMEN.glob("*.py") if path.name not in wrappers)
    compared = {switch for switches, _, _ in CASES for switch in switches.split()}
    assert set(re.findall(r'\bon\("([\w-]+)"\)', source)) - compared == set(NOT_COMPARED)


def forecast(folder, switches, seconds, options):
    steps = set(official(certify_specimen(folder, switches, quick=True, timeout_seconds=seconds, **options)).values())
    return "fail" if "fail" in steps else "pass" if steps == {"pass"} else "unchecked"


@pytest.mark.long
@pytest.mark.parametrize(("switches", "hosted", "verdict"), CASES, ids=[case[0].split()[0] for case in CASES])
def test_the_forecast_agrees_with_the_official_certifier(tmp_path, specimen_image, switches, hosted, verdict):
    seconds = AMPLE_SECONDS if verdict == "pass" or switches in REFUSED_AT_ONCE else SHORT_SECONDS
    options = {"hosted": hosted, "image": specimen_image}
    manifest = write_project(tmp_path / "official", switches, **options)
    with ThreadPoolExecutor() as threads:  # Both mostly wait.
        running = threads.submit(official_certify, manifest, tmp_path, "--timeout-seconds", str(seconds))
        ours = forecast(tmp_path, switches, seconds, options)
    theirs = running.result()
    # On a busy machine the short timeout can pass before the fault shows, and then we rightly do not decide.
    if ours == "unchecked" and seconds == SHORT_SECONDS:
        ours = forecast(tmp_path / "again", switches, AMPLE_SECONDS / 2, options)
    # On a busy machine the specimen can end before the official viewer has its frame. A true refusal comes every time.
    for _ in range(3):
        if verdict == "pass" and "Global viewer websocket" in theirs.stdout + theirs.stderr:
            theirs = official_certify(manifest, tmp_path, "--timeout-seconds", str(seconds))
    assert ("fail" if theirs.returncode else "pass", ours) == (verdict, verdict), theirs.stdout + theirs.stderr
