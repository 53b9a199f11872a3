import os
import random

import pytest

from coworld_author.errors import UsageError
from coworld_author.manifest import package_files
from coworld_author.manifest.package_files import MAX_PLAYER_BYTES, inspect_path, pack_player, viewer_fault
from tests.manifest.samples import write
from tests.support.oracle import ask_oracle

OFFICIAL_PACKER = """
from pathlib import Path
from coworld.player_files import player_file_bytes

def answer(path):
    return player_file_bytes(Path(path)).hex()
"""
# "a/b" sorts before "a.txt" as a path and after it as a string; the squares compress differently at each level.
FILES = {"a.txt": "1", "a/b": "2", "a-b/é.py": "3", ".hidden": "", "Z.sh": " ".join(str(n * n) for n in range(30_000))}


def test_the_bytes_are_those_of_the_official_packer(tmp_path):
    (write(tmp_path, FILES) / "empty").mkdir()
    players = [tmp_path, tmp_path / "Z.sh", tmp_path / "empty"]
    assert [pack_player(path).hex() for path in players] == ask_oracle(OFFICIAL_PACKER, list(map(str, players)))


def test_times_and_modes_do_not_change_the_bytes(tmp_path):
    before = pack_player(write(tmp_path, FILES))
    os.utime(tmp_path / "a.txt", (10**9, 10**9))
    (tmp_path / "Z.sh").chmod(0o600)
    assert pack_player(tmp_path) == before


def test_links_absent_players_and_large_players_are_refused(tmp_path):
    write(tmp_path, {"bot/main.py": "pass", "large": ""})
    (tmp_path / "bot/link").symlink_to("main.py")
    os.truncate(tmp_path / "large", MAX_PLAYER_BYTES + 1)
    refusals = {"bot": "holds a symbolic", "bot/link": "is a symbolic", "large": "100 MiB", "no": "does not exist"}
    for name, words in refusals.items():
        with pytest.raises(UsageError, match=words):
            pack_player(tmp_path / name)


def test_a_viewer_is_held_to_its_size_once_zipped(tmp_path, monkeypatch):
    monkeypatch.setattr(package_files, "MAX_PACKED_VIEWER_BYTES", 2**20)
    write(tmp_path, {"index.html": " " * 2**21})
    assert viewer_fault(inspect_path(tmp_path)) is None

    (tmp_path / "noise").write_bytes(random.Random(0).randbytes(2**20))
    assert viewer_fault(inspect_path(tmp_path)).endswith("over the limit of 1 MiB")
