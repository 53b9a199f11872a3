"""Neither a broken stream, nor a missing home folder, nor an odd path changes a verdict."""

import os
import shutil
import subprocess
import tempfile

import pytest

from coworld_author import CannotJudgeError, load_report
from coworld_author.evidence.cache import cache_folder
from tests.support.command_line import COMMAND, run
from tests.support.specimen import SPECIMEN, write_project

ODD = "a: gamé, 100%"
FULL = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")


def endings(report):
    return [episode.ending for episode in load_report(report).episodes]


def redirected(redirection, *arguments):
    """Unless it is redirected, stdout is a pipe whose reader has left."""
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        command = ["sh", "-c", f'exec "$@" {redirection}', "sh", *COMMAND, *map(str, arguments)]
        return subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, text=True)


@pytest.mark.long
@pytest.mark.parametrize("redirection", ["", "<&- >&- 2>&-", pytest.param(">/dev/full 2>&1", marks=FULL)])
def test_the_report_and_the_exit_code_do_not_need_the_streams(tmp_path, redirection):
    project, out = write_project(tmp_path / "game"), tmp_path / "out"
    done = redirected(redirection, "run", project, "--runtime", "process", "-o", out)
    assert (done.returncode, endings(out)) == (0, ["finished"])
    assert "Error" not in done.stderr
    assert redirected(redirection, "validate", tmp_path / "absent").returncode == 2


@FULL
def test_a_full_stdout_is_told_once():
    done = redirected(">/dev/full", "--version")
    assert (done.returncode, done.stderr) == (0, "warning: stdout cannot be written: No space left on device.\n")


@pytest.mark.parametrize("home", ["absent", "cache-is-a-file"])
def test_without_a_home_the_cache_is_a_private_temporary_folder(tmp_path, monkeypatch, home):
    (tmp_path / "cache-is-a-file").mkdir()
    (tmp_path / "cache-is-a-file/.cache").touch()
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.setenv("HOME", str(tmp_path / home))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    folder = cache_folder()
    assert (folder.parent, folder.stat().st_mode & 0o777) == (tmp_path, 0o700)
    assert not (tmp_path / "absent").exists()
    folder.rmdir()
    folder.symlink_to(tmp_path)
    with pytest.raises(CannotJudgeError, match="is not yours"):
        cache_folder()


@pytest.mark.long
def test_processes_play_from_an_odd_path_with_no_home(tmp_path):
    def as_modules(manifest):
        manifest["game"]["runnable"]["run"] = ["python", "-m", "game"]
        manifest["player"][0]["run"] = ["python", "-m", "player"]

    project = write_project(tmp_path / ODD, edit=as_modules)
    shutil.copytree(SPECIMEN, project / "source")
    (project / "coworld-author.toml").write_text("[process]\nenabled = true\npythonpath = ['source']\n")
    homeless = {"HOME": str(tmp_path / "absent"), "XDG_CACHE_HOME": "", "TMPDIR": str(tmp_path)}
    done = run("run", project, "--runtime", "process", env=homeless)
    assert done.returncode == 0, done.stdout
    assert [endings(path) for path in tmp_path.rglob("report.json")] == [["finished"]]
    assert not (tmp_path / "absent").exists()
