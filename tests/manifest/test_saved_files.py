"""A project's three files as editors, shells and merges leave them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coworld_author.build.project import build_project
from coworld_author.commands.validate import validate
from coworld_author.manifest.source import load_source, source_from_bytes
from coworld_author.report.text import render_text
from tests.manifest.judging import findings, only_finding
from tests.manifest.samples import COMPOSE, edited, project, template, write

TEMPLATE, YAML, TOML = "coworld_manifest_template.json", "compose.yaml", "coworld-author.toml"
SETTINGS = '[game]\n  seed_key = "rounds"\n[[waiver]]\n  check = "manifest.tags"\n  reason = "Café."\n'
CONFLICT = "<<<<<<< HEAD\n{0}\n=======\n{0}\n>>>>>>> other\n"
FAULTY = {
    TEMPLATE: json.dumps(edited(template(), {"variants.0.game_config.rounds": "é"}), indent=2, ensure_ascii=False),
    YAML: COMPOSE.replace("amd64", "arm64"),
    TOML: SETTINGS + "  épisode = 1\n",
}
SAVINGS = {
    "bom": (lambda text: text.encode("utf-8-sig"), [TEMPLATE]),
    "utf-16": (lambda text: text.replace("\n", "\r\n").encode("utf-16"), [TEMPLATE]),
    "bare utf-16": (lambda text: text.encode("utf-16-le"), [TEMPLATE, YAML]),
    "crlf": (lambda text: text.replace("\n", "\r\n").encode(), []),
    "tabs": (lambda text: text.replace("  ", "\t").encode(), [YAML]),
    "trailing tabs": (lambda text: text.replace("\n", "\t\n").encode(), []),
}


def failures(report):
    return [
        (name, f.message, f.location.line, f.location.pointer) for name, f in findings(report) if f.severity == "fail"
    ]


@pytest.mark.parametrize(("save", "warned"), SAVINGS.values(), ids=SAVINGS)
def test_the_findings_are_those_of_the_clean_files(tmp_path, save, warned):
    clean = validate([write(tmp_path / "clean", FAULTY)])
    folder = write(tmp_path / "Mes jeux: été [2]", {name: save(text) for name, text in FAULTY.items()})
    report = validate([folder])
    assert failures(report) == failures(clean)
    assert len(failures(clean)) == 3
    warnings = [finding.location.file for _, finding in findings(report) if finding.severity == "warn"]
    assert warnings == [str(folder / name) for name in warned]


def test_a_build_writes_clean_utf8_whatever_the_template_was(tmp_path):
    text = json.dumps(edited(template(), {"game.description": "Café"}), indent="\t", ensure_ascii=False)
    source = load_source(project(tmp_path, text.replace("\n", "\r\n").encode("utf-16")))
    data = build_project(source, tmp_path / "dist", version="1.0", with_images=False, progress=print).read_bytes()
    assert json.loads(data.decode("utf-8"))["game"]["description"] == "Café"
    assert b"\r" not in data


@pytest.mark.parametrize(
    ("name", "text", "words", "line"),
    [
        (TEMPLATE, '{\n"a": "b\u201d,\n"c": 1}', "smart quotes", 2),
        (TEMPLATE, '{\n"a": True}', "no `True`", 2),
        (TEMPLATE, "{\na: 1}", "key has no quotes", 2),
        (TEMPLATE, '{\n"image": {{GAME_IMAGE}}}', "placeholder has no quotes", 2),
        (TEMPLATE, '{\n"a": "C:\\games"}', "backslash", 2),
        (TEMPLATE, '{\n\u00a0"a": 1}', "U+00A0", 2),
        (TEMPLATE, "{}\n}", "more text", 2),
        (TEMPLATE, "game:\n  name: tiny\n", "not a JSON file", 1),
        *((name, "```\n", "code fence", 1) for name in FAULTY),
        (YAML, COMPOSE.replace("image: ", "image:\u00a0"), "U+00A0", 3),
        (YAML, "", "empty", 1),
        (YAML, "// images\n" + COMPOSE, "comments start with #", 1),
        (YAML, COMPOSE.replace("    build", "    // why\n    build"), "comment", 5),
        (YAML, COMPOSE.replace("latest", "latest // why"), "comment", 3),
        (YAML, COMPOSE.replace("latest", "latest,"), "trailing comma", 3),
        (YAML, COMPOSE.replace("tiny:latest", '"tiny:latest",'), "trailing comma", 3),
        (YAML, COMPOSE.replace("tiny:latest", "\u201ctiny:latest\u201d"), "smart quotes", 3),
        (YAML, COMPOSE.replace("image", "\u2018image\u2019"), "smart quotes", 3),
        (YAML, COMPOSE.replace("tiny:latest", "'tiny:latest"), "never closed", 3),
        (YAML, 'services:\n  tiny:\n    image: "ti', "truncated", 3),
        (YAML, "services:\n  tiny:\n    image: a\n    bui", "truncated", 4),
        (YAML, COMPOSE + CONFLICT.format("    tty: true"), "merge conflict", 6),
        (YAML, COMPOSE + "    image: again\n", "written twice", 6),
        (YAML, COMPOSE.replace("build", "biuld"), "not a Compose key", 5),
        (YAML, COMPOSE.replace("    build", "\tbuild"), "tab", 5),
        (TOML, "\n", "empty", 1),
        (TOML, "[game]\n// why\n", "comments start with #", 2),
        (TOML, '[game]\nseed_key = "a",\n', "trailing comma", 2),
        (TOML, "[process]\nenabled = True\n", "lower case", 2),
        (TOML, '[process]\nworkdir = "src\\game"\n', "backslash", 2),
        (TOML, "[game]\n[game]\n", "written twice", 2),
        (TOML, '[game]\nprivate_fields = ["$.a",\n', "truncated", 2),
        (TOML, "[game]\n" + CONFLICT.format('seed_key = "a"'), "merge conflict", 2),
        (TOML, '[game]\nseed_key = "round"\n', 'Did you mean "rounds"?', 2),
        (TOML, SETTINGS.replace(".tags", ".tag"), "not a check", 4),
        pytest.param(TOML, "\n" + "a." * 50_000 + "a = 1", "nested", 2, id="deep TOML"),
    ],
)
def test_the_cause_is_named_at_its_line(tmp_path, name, text, words, line):
    check_id = {TEMPLATE: "manifest.syntax", YAML: "manifest.compose", TOML: "manifest.settings"}[name]
    finding = only_finding(validate([project(tmp_path, files={name: text})]), check_id)
    assert words in f"{finding.message} {finding.remedy}"
    assert (finding.location.file, finding.location.line) == (str(tmp_path / name), line)


def test_single_quotes_are_sound_in_yaml_and_toml(tmp_path):
    files = {YAML: COMPOSE.replace("tiny:latest", "'tiny:latest'"), TOML: "[game]\nseed_key = 'rounds'\n"}
    assert findings(validate([project(tmp_path, files=files)])) == []


def test_json_that_is_cut_anywhere_is_called_truncated():
    data = '{"a": [true, false, null, -1.5e+3, "\\u00e9\\n é"],\n "b": {}}'.encode()
    for length in range(1, len(data)):
        assert "truncated" in source_from_bytes(data[:length], "m").syntax_problem.message, data[:length]


SCRAPS = st.sampled_from([*"{}[]\"',:#\\\n\r\t *&!|>?=.-\0\u201c\ufeff\x85é", "//", "<<: ", "${", "NaN", "\\ud800", ""])
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), SCRAPS), min_size=1, max_size=3)


@pytest.mark.long
@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(list(FAULTY)), EDITS)
def test_no_damage_gives_a_traceback_or_a_place_outside_the_file(tmp_path_factory, name, edits):
    text = FAULTY[name]
    for where, length, scrap in edits:
        at = int(where * len(text))
        text = text[:at] + scrap + text[at + length :]
    files = FAULTY | {name: text}
    report = validate([write(tmp_path_factory.getbasetemp() / "damaged", files)])
    assert render_text(report) and report.model_dump_json()
    for _, finding in findings(report):
        place = finding.location
        lines = files[place.file.rpartition("/")[2]].replace("\r\n", "\n").replace("\r", "\n").split("\n")
        assert place.column <= len(lines[place.line - 1]) + 1
        assert place.caret <= len(place.excerpt)
