import pytest

from coworld_author.commands.validate import validate
from coworld_author.manifest.settings import Settings, load_settings
from tests.manifest.judging import judged
from tests.manifest.samples import REMOVED, built, edited, write

FULL = """\
[process]
enabled = true
workdir = "src"
pythonpath = ["src"]

[game]
seed_key = "rng"
join_window_key = "lobby_seconds"
private_fields = ["$.hand"]

[browser]
executable = "chromium"

[[waiver]]
check = "seed.repeats"
reason = "It runs on the wall clock."

[[waiver]]
  check = "results.scores"
  reason = "Ties are meant."
  episode = "smoke"
  contains = "tie"
"""


def loaded(folder, content):
    return load_settings(write(folder, {"coworld-author.toml": content}))


def test_no_file_means_the_defaults(tmp_path):
    for source in (load_settings(None), load_settings(tmp_path)):
        assert (source.problems, source.settings.process.enabled, source.settings.game.seed_key) == ((), False, "seed")


@pytest.mark.parametrize("content", [FULL, FULL.replace("\n", "\r\n").encode("utf-16")], ids=["plain", "windows"])
def test_every_key_is_read_and_can_be_located(tmp_path, content):
    source = loaded(tmp_path, content)
    assert source.problems == ()
    assert source.settings.process.pythonpath == ["src"]
    assert source.settings.game.private_fields == ["$.hand"]
    assert [waiver.episode for waiver in source.settings.waivers] == [None, "smoke"]
    place = source.locate("waiver", 1, "check")
    assert (place.line, place.column) == (19, 3)
    assert source.locate("waiver", 0, "episode").line == 14


@pytest.mark.parametrize(
    ("content", "words", "line"),
    [
        ('[process]\nenabled = "yes"', "true or false", 2),
        ('\n[[waivers]]\ncheck = "a.b"\nreason = "r"', "unknown key", 2),
        ('\n[[waiver]]\ncheck = "a.b"', "has no `reason`", 2),
        ('[[waiver]]\ncheck = "a.b"\nreason = " "', "is blank", 3),
        ('[game]\nprivate_fields = ["hand"]', "not a JSON path", 2),
        ("[game]\nseed_key = \u201cseed\u201d", "smart quotes", 2),
        ("[game]\nseed_key = seed\n", "no quotes", 2),
        ('[game]\nseed_key = "se', "truncated", 2),
        ("[game]\nseed_key: 1\n", "not valid TOML", 2),
        ('[game]\nprivate_fields = ["$.a[?"]', "not a JSON path", 2),
    ],
)
def test_a_broken_file_gives_its_problem_and_the_defaults(tmp_path, content, words, line):
    source = loaded(tmp_path, content)
    (problem,) = source.problems
    assert words in problem.message
    assert (problem.location.line, source.settings) == (line, Settings())


@pytest.mark.parametrize("name", ["coworld_manifest.json", "release-2.json", "dist/coworld_manifest.json"])
def test_settings_apply_to_a_built_manifest_with_nothing_else_beside_it(tmp_path, name):
    waiver = '[[waiver]]\ncheck = "manifest.tags"\nreason = "Private."\n'
    write(tmp_path, {name: edited(built(), {"tags": REMOVED}), "coworld-author.toml": waiver})
    report = validate([tmp_path / name])
    assert (report.check("manifest.settings").status, report.check("manifest.tags").status) == ("pass", "waived")


def test_settings_are_called_absent_only_where_they_were_looked_for(tmp_path):
    write(tmp_path, {"coworld_manifest.json": built()})
    assert validate([tmp_path]).check("manifest.settings").reason == "There is no coworld-author.toml."
    assert "not read from a folder" in judged(built()).check("manifest.settings").reason
