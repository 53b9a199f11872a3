"""Wrong arguments are refused before the output folder is touched."""

import pytest
from click.testing import CliRunner

from coworld_author import certify
from coworld_author.cli import main
from tests.support.specimen import write_project


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("certify --scenario smoek", "Did you mean smoke?"),
        ("certify --quick --scenario doors", "no scenario named"),
        ("certify --select results.score", "Did you mean"),
        ("certify --select seats --ignore seats", "leaves no check"),
        ("certify --budget-seconds 0", "above 0"),
        ("certify --runtime process", "cannot be used"),
        ("run --runtime process", "cannot be used"),
        ("run --scenario episode-0002", "no episode named"),
        ("run --variant leage", "Did you mean league?"),
        ("play --runtime process", "cannot be used"),
        ("play --seat 9", "no seat 9"),
    ],
)
def test_a_refusal_keeps_the_earlier_evidence(tmp_path, arguments, says):
    manifest, out = write_project(tmp_path / "project", image="specimen:1"), tmp_path / "out"
    certify(manifest, select=["manifest"], output_dir=out)
    before = files_in(out)
    for folder in (out, tmp_path / "new"):
        done = CliRunner().invoke(main, [*arguments.split(), str(manifest), "-o", str(folder)])
        assert (done.exit_code, says in done.stderr) == (2, True)
    assert files_in(out) == before
    assert not (tmp_path / "new").exists()
