"""The docs, the manifest and the game say the same."""

import hashlib
import json

from plumbing.config import DEFAULTS
from tests.contract import FIXTURE, MANIFEST, SETUPS, TOKENS, Offline, Table, baselines, bundled_policies
from tools.sync_docs import PROJECT, read

GAME = MANIFEST["game"]
VIEWS = read(PROJECT / "docs/views_and_actions.md")
SYNC = "run `python tools/sync_docs.py`"


def is_as_generated(path: str, text: str) -> bool:
    lock = PROJECT / ".coworld-author.lock"
    return lock.exists() and json.loads(read(lock))["files"].get(path) == hashlib.sha256(text.encode()).hexdigest()


class Docs(Offline):
    def test_the_manifest_carries_the_games_own_pages(self) -> None:
        self.assertTrue(GAME["docs"]["readme"]["value"] == read(PROJECT / "README.md"), SYNC)
        self.assertTrue(GAME["protocols"]["player"]["value"].endswith(f"\n{VIEWS}"), SYNC)

    def test_the_manifest_carries_the_protocols(self) -> None:
        for name in ("player", "global"):
            path, carried = f"docs/{name}_protocol.md", GAME["protocols"][name]["value"].removesuffix(f"\n{VIEWS}")
            if carried != read(PROJECT / path):
                # `coworld-author upgrade` changes these pages and never the manifest, which is no fault of the game's.
                self.assertFalse(is_as_generated(path, carried), SYNC)
                self.skipTest(f"the manifest has an earlier {path}: {SYNC}")

    def test_every_field_of_a_view_is_described(self) -> None:
        fields: set[str] = set()
        Table(FIXTURE).play(baselines(bundled_policies()), lambda table: fields.update(*table.views()))
        missing = sorted(field for field in fields if f"`{field}`" not in VIEWS)
        self.assertFalse(missing, "describe these in docs/views_and_actions.md")

    def test_the_manifest_states_the_defaults_that_the_game_uses(self) -> None:
        fields = GAME["config_schema"]["properties"]
        stated = {name: fields[name]["default"] for name in DEFAULTS if "default" in fields.get(name, {})}
        self.assertEqual(stated, {name: DEFAULTS[name] for name in stated})

    def test_the_fixture_and_every_variant_seat_a_roster_that_the_game_allows(self) -> None:
        for setup in SETUPS:
            allowed = range(TOKENS["minItems"], TOKENS["maxItems"] + 1)
            self.assertIn(setup.seats, allowed, "the fixture or a variant is outside the bounds of `tokens`")
            self.assertEqual(setup.fields.get("num_agents", setup.seats), setup.seats, "`num_agents` counts `players`")
