import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coworld_author.commands.validate import validate
from coworld_author.errors import UsageError
from coworld_author.manifest.source import load_source, source_from_bytes
from coworld_author.manifest.text import MAX_FILE_BYTES
from tests.manifest.samples import built, edited, everything, places, project, template, write

TEXT = st.text(st.sampled_from('ab/~"\\{}[],: \n\té😀\0\ud800'), max_size=4)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)
QUICK = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def test_a_template_is_told_by_content_and_preferred_to_what_was_built(tmp_path):
    write(tmp_path, {"coworld_manifest.json": template(), "compose.yaml": "", "dist/coworld_manifest.json": built()})
    source, release = load_source(tmp_path), load_source(tmp_path / "dist/coworld_manifest.json")
    assert (source.is_template, source.manifest.game.version, source.project) == (True, None, tmp_path)
    assert (release.is_template, release.folder, release.project) == (False, tmp_path / "dist", tmp_path)


def test_the_project_is_found_from_inside_dist(tmp_path, monkeypatch):
    monkeypatch.chdir(project(tmp_path, files={"dist/coworld_manifest.json": built()}) / "dist")
    assert load_source(Path("coworld_manifest.json")).project == tmp_path.resolve()


def test_a_bare_manifest_has_no_project(tmp_path):
    write(tmp_path, {"dist/m.json": built()})
    assert load_source(tmp_path / "dist/m.json").project is None


def test_no_path_and_no_manifest_are_usage_errors(tmp_path):
    with pytest.raises(UsageError, match="does not exist"):
        load_source(tmp_path / "absent")
    with pytest.raises(UsageError, match="holds no"):
        load_source(tmp_path)


@pytest.mark.parametrize(
    ("data", "words", "line"),
    [
        (b" \n", "empty", 1),
        (b'{\n// why\n"a": 1}', "comments", 2),
        (b'{"a": [1,\n2,\n]}', "trailing comma", 2),
        ("{\n\u201ca\u201d: 1}".encode(), "smart quotes", 2),
        (b"{\n'a': 1}", "single quotes", 2),
        (b'{\n"a": "b', "truncated", 2),
        (b'{\n"a": "b\n}', "raw line break", 2),
        (b'{\n<<<<<<< HEAD\n"a": 1\n=======\n"a": 2\n>>>>>>> other\n}', "merge conflict", 2),
        (b'{"a": 1\n"b": 2}', "comma is missing", 1),
        (b'{\n"a" 1}', "not valid JSON", 2),
        (b'{\n"a": "caf\xe9"}', "not valid UTF-8", 2),
        pytest.param(b"[\n" + b"1" * 5000 + b"]", "too many digits", 2, id="digits"),
        pytest.param(b"[\n" * 101 + b"]" * 101, "nested", 101, id="deep"),
        pytest.param(b"[" + b"0," * 10**6 + b"0]", "1,000,000 values", 1, id="wide"),
        pytest.param(b"[" * 200_000, "nested", 1, id="deeper"),
        pytest.param(b" " * (MAX_FILE_BYTES + 1), "larger than", None, id="large"),
    ],
)
def test_unreadable_files_name_their_cause(data, words, line):
    source = source_from_bytes(data, "m.json")
    (problem,) = source.problems
    assert words in problem.message
    assert (problem.location.line, source.manifest, source.document) == (line, None, None)


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_places_do_not_depend_on_how_the_file_was_saved(codec, line_end):
    data = '{\n\t"é": 0, "a/b": [1,\n\t\t{"c": 2}]}'.replace("\n", line_end).encode(codec)
    place = source_from_bytes(data, "m.json").locate("a/b", 1, "c", "absent")
    assert (place.line, place.column, place.pointer) == (3, 9, "/a~1b/1/c")
    assert place.excerpt[place.caret] == "2"


def test_a_long_line_is_cut_around_the_place():
    place = source_from_bytes(json.dumps({"a": "x" * 900, "b": 7, "c": "y" * 900}).encode(), "m").locate("b", key=True)
    assert len(place.excerpt) < 130
    assert place.excerpt[place.caret :].startswith('"b": 7')


@QUICK
@given(JSON, st.sampled_from([None, 0, 2, "\t"]))
def test_every_value_is_found_where_it_is_written(value, indent):
    text = json.dumps(value, indent=indent)
    source = source_from_bytes(text.encode(), "m.json")
    for path, expected in [((), value), *places(value)]:
        place = source.locate(*path)
        rest = "\n".join(text.split("\n")[place.line - 1 :])[place.column - 1 :]
        assert json.dumps(json.JSONDecoder().raw_decode(rest)[0]) == json.dumps(expected)


@pytest.mark.long
@QUICK
@given(st.sampled_from([path for path, _ in places(everything())]), JSON)
def test_any_value_anywhere_gives_a_report_that_can_be_saved(path, value):
    data = json.dumps(edited(everything(), {path: value})).encode()
    report = validate([source_from_bytes(data, "m.json")])
    assert json.loads(report.model_dump_json())["verdict"] == report.verdict
