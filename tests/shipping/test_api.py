"""The public names, and the parts of the command line that belong to no command."""

import pytest
from click.testing import CliRunner

import coworld_author
from coworld_author.cli import main
from tests.support.specimen import REPOSITORY


def test_every_public_name_is_there_and_described():
    names = set(coworld_author.__all__) - {"__version__"}
    assert all(getattr(coworld_author, name).__doc__ for name in names)
    page = (REPOSITORY / "docs/python.md").read_text()
    assert {name for name in names if f"`{name}" not in page} == set()
    with pytest.raises(AttributeError):
        _ = coworld_author.certfy


def test_load_gives_the_model_or_the_first_problem_at_its_line(tmp_path):
    assert coworld_author.load(REPOSITORY / "example_game").game.name == "pearl-rush"
    (tmp_path / "m.json").write_text('{\n"game": 1,}')
    with pytest.raises(coworld_author.ManifestError, match=r"m\.json:2: "):
        coworld_author.load(tmp_path / "m.json")


@pytest.mark.parametrize(("text", "says"), [(None, "Cannot read"), ("{", "not a report"), ('{"format": 2}', "format")])
def test_a_report_that_cannot_be_opened_says_why(tmp_path, text, says):
    if text:
        (tmp_path / "report.json").write_text(text)
    with pytest.raises(coworld_author.UsageError, match=says):
        coworld_author.load_report(tmp_path)


def test_the_version_is_printed():
    assert CliRunner().invoke(main, ["--version"]).stdout == f"coworld-author, version {coworld_author.__version__}\n"


@pytest.mark.parametrize(("words", "offered"), [("cert", "certify"), ("certify --select seed.rep", "seed.repeats")])
def test_the_shell_completes_commands_and_checks(words, offered):
    env = {"COMP_WORDS": f"coworld-author {words}", "COMP_CWORD": str(len(words.split()))}
    done = CliRunner().invoke(
        main, prog_name="coworld-author", env={"_COWORLD_AUTHOR_COMPLETE": "bash_complete", **env}
    )
    assert done.stdout.split() == [f"plain,{offered}"]


def test_one_string_or_path_stands_for_a_list(tmp_path):
    project = REPOSITORY / "example_game"
    alone = coworld_author.validate(project, select="manifest", ignore="manifest.tags")
    assert alone.checks == coworld_author.validate([project], select=["manifest"], ignore=["manifest.tags"]).checks
    assert (alone.check("manifest.ids").status, alone.check("manifest.tags").status) == ("pass", "skip")
    assert coworld_author.validate(str(project)).verdict == "pass"
    saved = REPOSITORY / "tests/formats/1/verify"
    report = coworld_author.verify_evidence(saved, attest="docs-read", attested_by="us", output_dir=tmp_path / "out")
    assert report.check("hosted.docs-read").status == "pass"
