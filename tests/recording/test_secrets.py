"""A secret shows nowhere, however a program spells it."""

import base64
import gzip
import html
import json
import zlib
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coworld_author import render, verify_evidence
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import EpisodeRecord, Probe
from coworld_author.evidence.masking import mask_files, mask_records
from coworld_author.evidence.recorders import LogRecorder
from coworld_author.evidence.unpacking import unpacked
from coworld_author.harness.environment import secret_watchlist
from coworld_author.manifest.text import quoted
from coworld_author.report.formats import FORMATS
from tests.support.command_line import run
from tests.support.specimen import write_project

# Every part starts with a mark that no escape changes, so a leak is found without knowing the spellings.
MARK = "Zq7"
PARTS = st.text("abcXYZ019", min_size=5, max_size=12).map(lambda text: MARK + text)
GAPS = st.text("\"'\\/<>&%+= \t\n-_!é☃😀", min_size=1, max_size=3)
SECRETS = st.tuples(PARTS, GAPS, PARTS, GAPS, PARTS).map("".join)
KEY = 'Zq7pass"word\\Zq7é/<&> +Zq7' + "0123456789abcdef" * 6


def nim_escape(text):
    special = {34: '\\"', 39: "\\'", 92: "\\\\"}
    return "".join(special.get(byte, chr(byte) if 32 <= byte < 127 else f"\\x{byte:02X}") for byte in text.encode())


def go_json(text):
    plain = json.dumps(text, ensure_ascii=False)
    return plain.replace("&", "\\u0026").replace("<", "\\u003c").replace(">", "\\u003e")


WRITERS = st.sampled_from(
    [str, json.dumps, go_json, repr, lambda text: repr(text.encode()), nim_escape, html.escape, quote, quote_plus]
)


def logged(folder, secrets, data, step=1000):
    watchlist = secret_watchlist(secrets)
    recorder = LogRecorder(folder / "log", watchlist, "game-log", None, lambda: 0.0)
    for at in range(0, len(data), step):
        recorder.write(data[at : at + step])
    recorder.close()
    return (folder / "log").read_bytes().decode(), watchlist.sightings


@settings(derandomize=True, max_examples=120, deadline=None)
@given(SECRETS, WRITERS, WRITERS, st.integers(65_400, 65_600) | st.just(0), st.integers(1, 300))
def test_an_escaped_secret_is_seen_and_masked_wherever_the_log_is_cut(
    tmp_path_factory, secret, inner, outer, offset, step
):
    data = "." * offset + outer(inner(f"before {secret} after")) + "." * 2000
    kept, sightings = logged(tmp_path_factory.mktemp("log"), {"KEY": secret}, data.encode(), step + offset // 100)
    assert all(word in kept for word in ("before", "<secret KEY>", "after"))
    assert MARK not in kept
    assert [MARK in sighting.excerpt for sighting in sightings] == [False]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(SECRETS, st.binary(max_size=5), st.binary(max_size=5), st.sampled_from([b"+/", b"-_"]))
def test_base64_is_masked_at_every_alignment(secret, before, after, alphabet):
    encoded = base64.b64encode(before + secret.encode() + after, alphabet)
    left, label, right = secret_watchlist({"KEY": secret}).redact(encoded).partition(b"<secret KEY>")
    assert label
    assert len(left) <= len(before) * 4 // 3 + 1
    assert len(right.rstrip(b"=")) <= len(after) * 4 // 3 + 2


def test_wrapped_base64_is_masked_line_by_line():
    assert secret_watchlist({"KEY": KEY}).redact(base64.encodebytes(KEY.encode())).count(b"<secret KEY>") == 3


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_each_telling_line_is_masked_alone(tmp_path, line_end):
    lines = ["-----BEGIN KEY-----", "Zq7first/line+0", "  Zq7second/line+1", "[default]", "-----END KEY-----"]
    log = "".join(f"12:00 INFO {line}{line_end}" for line in lines)
    kept, _ = logged(tmp_path, {"KEY": "\n".join(lines)}, log.encode(), step=7)
    assert kept == log.replace(lines[1], "<secret KEY>").replace(lines[2].strip(), "<secret KEY>")


@pytest.mark.parametrize(
    ("first", "second", "log"),
    [
        ("Zq7abc", "Zq7abcZq7def", "Zq7abcZq7def"),
        ("Zq7abcZq7def", "Zq7defZq7ghi", "Zq7abcZq7defZq7ghi"),
        ("Zq7Zq7", "unused", "Zq7Zq7Zq7"),
    ],
)
def test_overlapping_secrets_leave_no_part(tmp_path, first, second, log):
    kept, sightings = logged(tmp_path, {"A": first, "B": second}, f"({log})".encode())
    assert {kept, *(sighting.excerpt for sighting in sightings)} in ({"(<secret A>)"}, {"(<secret B>)"})


def test_ordinary_text_is_left_alone(tmp_path):
    secrets = {"URL": "https://example.com/v1?key=Zq7", "PIN": "123456", "INI": "[default]\nlevel = 1\nZq7-value"}
    log = "GET https://example.com/v1?key=other took 0.123456 s, id 91234567\n[default] level = 1\n"
    assert logged(tmp_path, secrets, log.encode()) == (log, [])


def test_a_record_is_masked_even_where_it_was_cut_short(tmp_path):
    probes = {"head": Probe(ok=False, detail=f"got {quoted(KEY)}"), "tail": Probe(ok=False, detail=f"...{KEY[9:]} no")}
    record = EpisodeRecord(name="smoke", ending="finished", detail=f"refused {KEY[:30]}", probes=probes)
    mask_records(Episode(tmp_path, record), secret_watchlist({"KEY": KEY, "WORD": "finished"}))
    saved = Episode(tmp_path).record
    assert (saved.ending, saved.detail) == ("finished", "refused <secret KEY>")
    assert [probe.detail for probe in saved.probes.values()] == ['got "<secret KEY>…', "...<secret KEY> no"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zlib.compress])
def test_a_replay_keeps_its_length_and_its_compression(tmp_path, pack):
    content = bytes(2**20 - 20) + KEY.encode() + b"\xff" * 9
    (tmp_path / "replay").write_bytes(pack(content))
    episode = Episode(tmp_path, EpisodeRecord(name="smoke"))
    mask_files(episode, secret_watchlist({"KEY": "another secret"}))
    assert (tmp_path / "replay").read_bytes()[10:] == pack(content)[10:]
    mask_files(episode, secret_watchlist({"KEY": KEY}))
    assert (tmp_path / "replay").read_bytes()[:2] == pack(content)[:2]
    blank = b"<secret KEY>".ljust(len(KEY.encode()), b"*")
    assert unpacked(tmp_path / "replay", 2**21) == content.replace(KEY.encode(), blank)


@pytest.mark.parametrize(("secret", "value"), [(KEY, KEY), ("8675309", 8675309), ('{"id": "Zq7"}', {"id": "Zq7"})])
def test_masked_results_are_still_json(tmp_path, secret, value):
    (tmp_path / "results.json").write_text(json.dumps({"scores": [1, 2], "note": value}))
    episode = Episode(tmp_path, EpisodeRecord(name="smoke"))
    mask_files(episode, secret_watchlist({"KEY": secret}))
    results = episode.results.value
    assert (results["scores"], type(results["note"])) == ([1, 2], type(value))
    assert results["note"] != value


LEAKY_PLAYER = """
import json, os, runpy, sys
key = os.environ["API_KEY"]
print(repr(key), json.dumps({"key": key}))
open(sys.argv[1], "w").write(key)
runpy.run_path("player.py")
"""
LEAKY_GAME = """
import json, runpy, sys
import artifacts
artifacts._results = lambda t, *_: json.dumps({"scores": t.scores(), "turns": open(sys.argv[1]).read()}).encode()
runpy.run_path("game.py", run_name="__main__")
"""


@pytest.mark.long
def test_a_secret_quoted_in_a_schema_error_is_in_no_output(tmp_path):
    def leak(manifest):
        manifest["player"][0]["run"] = ["python", "-c", LEAKY_PLAYER, str(tmp_path / "handed-over")]
        manifest["game"]["runnable"]["run"] = ["python", "-c", LEAKY_GAME, str(tmp_path / "handed-over")]

    project, out = write_project(tmp_path / "game", edit=leak), tmp_path / "out"
    done = run("run", project, "--runtime", "process", "--secret-env", "API_KEY", "-o", out, env={"API_KEY": KEY})
    again = verify_evidence(out)
    assert again.check("privacy.secrets").status == "fail"
    assert "<secret API_KEY>" in again.check("results.schema").findings[0].message
    saved = [path.read_text(errors="replace") for path in out.rglob("*") if path.is_file()]
    for text in (done.stdout, done.stderr, *saved, *(render(again, name) for name in FORMATS)):
        assert MARK + "pass" not in text
        assert "0123456789abcdef0" not in text
