"""The manifest template must agree with the docs and the code."""

import json
import unittest

from game.baseline import BASELINES
from plumbing.config import DEFAULTS
from tools.sync_docs import TEMPLATE, synced_template

MANIFEST = json.loads(TEMPLATE.read_text(encoding="utf-8"))


class Manifest(unittest.TestCase):
    def test_it_carries_the_current_docs(self) -> None:
        self.assertTrue(synced_template() == MANIFEST, "run `python tools/sync_docs.py`")

    def test_it_states_the_defaults_that_the_game_uses(self) -> None:
        fields = MANIFEST["game"]["config_schema"]["properties"]
        self.assertEqual({name: fields[name]["default"] for name in DEFAULTS}, DEFAULTS)

    def test_it_bundles_every_baseline(self) -> None:
        self.assertCountEqual([player["run"][-1] for player in MANIFEST["player"]], BASELINES)
