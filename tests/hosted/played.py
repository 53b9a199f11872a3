"""Real local episodes of a freshly generated game, for the stand-in to serve."""

import hashlib
import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from coworld_author.commands.run import run
from coworld_author.manifest.package_files import pack_player
from coworld_author.scaffold.project import new_project

SEED = 11
IMAGE = "img_00000000-0000-4000-8000-0000000000aa"
IMAGE_ID = "sha256:" + "ab12" * 16


@dataclass(frozen=True)
class Played:
    folder: Path

    @classmethod
    def play(cls, folder):
        new_project(folder / "tally")
        for name, episodes in (("first", 3), ("again", 1)):
            report = run(folder / "tally", episodes=episodes, seed=SEED, runtime="process", output_dir=folder / name)
            assert all(episode.scores for episode in report.episodes), report.model_dump_json(indent=1)
        shutil.copytree(folder / "first/package", folder / "dist")
        manifest = json.loads((folder / "dist/coworld_manifest.json").read_text())
        manifest["game"]["version"] = "1.2.0"
        for role in (manifest["game"]["runnable"], *manifest["player"]):
            role["image"] = f"tally:coworld-{IMAGE_ID[7:19]}"
        main = {**manifest["variants"][0], "game_config": {**manifest["certification"]["game_config"], "seed": 0}}
        manifest["variants"] = [main, {**main, "id": "side"}]
        (folder / "dist/coworld_manifest.json").write_text(json.dumps(manifest))
        return cls(folder)

    @property
    def unseeded(self):
        first, *others = sorted((self.folder / "first/episodes").iterdir())
        return [*others, first]

    @property
    def seeded(self):
        return [self.unseeded[-1], *(self.folder / "again/episodes").iterdir()]

    @property
    def built(self):
        return self.folder / "dist/coworld_manifest.json"

    @property
    def bundle(self):
        return self.built.parent / json.loads(self.built.read_text())["game"]["replay_viewer"]["bundle"]

    def uploaded_manifest(self):
        manifest = json.loads(self.built.read_text())
        for role in (manifest["game"]["runnable"], *manifest["player"]):
            role["image"] = IMAGE
        manifest["game"]["replay_viewer"]["bundle"] = f"sha256:{hashlib.sha256(pack_player(self.bundle)).hexdigest()}"
        return manifest
