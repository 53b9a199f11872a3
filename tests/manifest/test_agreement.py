"""Mutated manifests get the same verdict from us as from the official loader."""

import os
import random

import pytest

from coworld_author.commands.validate import validate
from tests.manifest import samples
from tests.manifest.judging import findings
from tests.manifest.samples import REMOVED, edited, places, renamed, write
from tests.manifest.test_let_through import FAULTS
from tests.support.oracle import official_refusals

pytestmark = pytest.mark.slow

MUTANTS = int(os.environ.get("COWORLD_TEST_MUTANTS", "150"))
# The only checks that may fail a manifest that the loader accepts, and what refuses it later.
REFUSED_LATER = {
    "manifest.numbers": "upload, which sends strict JSON",
    "manifest.results-schema": "the results-conform step, or the contract on `scores`",
    "manifest.players-seated": "the players-run step",
    "manifest.placeholders": "the images-reachable step",
    "manifest.run": "the smoke-episode step",
    "manifest.resources": "the smoke-episode step, or the scheduler",
    "manifest.resource-limits": "registration",
    "manifest.player-files": "the smoke-episode step",
    "manifest.viewer-bundle": "the replay-loadable step",
    "manifest.reporters": "the supporting-roles step",
}
VALUES = [
    *(REMOVED, None, True, False, 0, 1, 3, -1, 2.0, 2.5, 70_000, float("nan")),
    *("", " ", "20", "duel", "baseline", "game", "uri", "game-hosted", "public", "\n", ".", "/a", "a/../b", "sha256:0"),
    *([], ["a"], [{}], ["public"], {}, {"type": "string"}, {"port": 9000}, {"requests": {"gpu": 1}}, {"$ref": "#/a"}),
]
NEW_KEYS = [
    *("extra", "file", "image", "startup", "resources", "tokens", "players", "player_names", "instance_type"),
    *("num_agents", "required", "enum", "minimum", "format", "$ref", "additionalProperties"),
]


def mutation(rng, document):
    path, old = rng.choice(list(places(document)))
    if isinstance(old, dict) and rng.random() < 0.6:
        return {(*path, rng.choice(NEW_KEYS)): rng.choice(VALUES[1:])}
    if isinstance(old, list) and rng.random() < 0.4:
        return {path: old * 2}
    if isinstance(path[-1], str) and rng.random() < 0.1:
        return renamed(document, path, path[-1][:-1])
    return {path: rng.choice(VALUES)}


def mutant(rng):
    document = rng.choice([samples.everything(), samples.built(), samples.game_hosted(samples.built(), "bot")])
    history = []
    for _ in range(rng.choice([1, 1, 2])):
        history.append(mutation(rng, document))
        document = edited(document, history[-1])
    return document, history


def test_we_fail_what_the_official_loader_refuses_and_otherwise_only_what_is_refused_later(tmp_path):
    rng = random.Random(1)
    cases = [(samples.everything(), []), *(mutant(rng) for _ in range(MUTANTS))]
    write(tmp_path, {"bot": "", "recap.wasm": "wasm"} | {f"{n}.json": case[0] for n, case in enumerate(cases)})
    paths = [tmp_path / f"{n}.json" for n in range(len(cases))]
    write(tmp_path, {f"through-{n}.json": edited(samples.built(), case.values[2]) for n, case in enumerate(FAULTS)})
    refusals = official_refusals([*paths, *tmp_path.glob("through-*")])
    refusals, let_through = refusals[: len(paths)], refusals[len(paths) :]
    assert let_through == [None] * len(FAULTS)
    disagreements = []
    for path, (_, history), refusal in zip(paths, cases, refusals, strict=True):
        found = findings(validate([path]))
        failures = [finding for name, finding in found if finding.severity == "fail" and name not in REFUSED_LATER]
        if bool(failures) != bool(refusal) or not all(finding.official_refuses for finding in failures):
            disagreements.append((history, refusal, [finding.message for finding in failures]))
    assert disagreements == []
    assert refusals[0] is None
    assert 0.1 < refusals.count(None) / len(refusals) < 0.9
