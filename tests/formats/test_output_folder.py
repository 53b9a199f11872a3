"""A new run replaces what the last one wrote, and nothing else."""

import shutil
from pathlib import Path

import pytest

from coworld_author.evidence.output import OutputFolder

LEDGER = ".coworld-author-output"


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def files(out):
    return {path.relative_to(out).as_posix() for path in out.rglob("*") if path.is_file()} - {LEDGER}


def run_again(out):
    with OutputFolder(out, "game"):
        return files(out)


def test_our_files_go_and_the_users_stay_whatever_their_names(tmp_path):
    with OutputFolder(tmp_path, "game") as output:
        write(output.episode_folder("a b"), "never/seen/before.bin", "logs/game.stdout.log")
        write(output.episode_folder("other"), "deep/er/file")
    theirs = {"notes.txt", "episodes/a b/events.json", "episodes/a b/logs/policy_agent_9.log", "episodes/mine/replay"}
    write(tmp_path, *theirs)
    with OutputFolder(tmp_path, "game") as output:
        assert files(tmp_path) == theirs
        assert not (tmp_path / "episodes/other").exists()
        write(output.episode_folder("a b"), "logs/game.stdout.log")
        moved = output.move_episode("a b", "a b.attempt-1")
        assert files(moved) == {"logs/game.stdout.log"}
        write(output.episode_folder("a b"), "replay")
    assert run_again(tmp_path) == theirs


def test_the_files_of_a_killed_run_are_cleared_up(tmp_path):
    with OutputFolder(tmp_path / "out", "game") as output:
        output.episode_folder("smoke")
    write(tmp_path / "out", "episodes/smoke/notes.txt")
    with OutputFolder(tmp_path / "out", "game") as output:
        write(output.episode_folder("smoke"), "frames/seat_0.jsonl", ".episode.json.partial")
        killed = shutil.copytree(tmp_path / "out", tmp_path / "killed")
    assert run_again(killed) == {"episodes/smoke/notes.txt"}


def test_a_resumed_run_keeps_track_of_earlier_files(tmp_path):
    with OutputFolder(tmp_path, "game") as output:
        write(output.episode_folder("reopened"), "results.json")
        write(output.episode_folder("untouched"), "results.json")
    write(tmp_path, "episodes/reopened/notes.txt", "episodes/untouched/notes.txt")
    with OutputFolder(tmp_path, "game", resume=True) as output:
        write(output.episode_folder("reopened"), "replay")
    assert len(files(tmp_path)) == 5
    assert run_again(tmp_path) == {"episodes/reopened/notes.txt", "episodes/untouched/notes.txt"}


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("command", ["certify", "verify"])
def test_a_folder_of_the_first_release_is_replaced(tmp_path, command, killed):
    out = shutil.copytree(Path(__file__).parent / "1" / command, tmp_path / "out")
    episodes = sorted((out / "episodes").iterdir())
    (out / LEDGER).write_text("".join(f"{episode.name}\n" for episode in episodes))
    for episode in episodes if killed else ():
        (episode / "episode.json").unlink()
    theirs = {f"episodes/{episodes[-1].name}/{name}" for name in ("notes.txt", "screenshots/mine.jpg")}
    write(out, *theirs)
    assert run_again(out) == theirs
    assert run_again(out) == theirs


def test_a_link_is_not_followed(tmp_path):
    write(tmp_path, "elsewhere/replay")
    with OutputFolder(tmp_path / "out", "game") as output:
        (output.episode_folder("holds") / "link").symlink_to(tmp_path / "elsewhere")
        write(output.episode_folder("is"), "replay")
    shutil.rmtree(tmp_path / "out/episodes/is")
    (tmp_path / "out/episodes/is").symlink_to(tmp_path / "elsewhere")
    run_again(tmp_path / "out")
    assert not (tmp_path / "out/episodes/holds").exists()
    assert files(tmp_path / "elsewhere") == {"replay"}
