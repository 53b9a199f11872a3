import pytest

from coworld_author.manifest.settings import Settings, load_settings
from tests.manifest.samples import write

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
