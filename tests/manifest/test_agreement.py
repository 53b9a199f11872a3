"""Mutated manifests get the same verdict from us as from the official loader."""

import os
import random

from coworld_author.workflows.validate import validate
from tests.manifest import samples
from tests.manifest.samples import REMOVED, edited, write
from tests.support.oracle import official_refusals

MUTANTS = int(os.environ.get("COWORLD_TEST_MUTANTS", "120"))
# These stand for later official steps, or for `coworld build`; the loader does not look at what they judge.
BEYOND_THE_LOADER = ["players-seated", "resources", "compose", "player-files", "viewer-bundle", "reporters"]
VALUES = [
    *(REMOVED, None, True, 0, 1, 3, -1, 2.0, 2.5, 70_000),
    *("", " ", "20", "duel", "baseline", "game", "uri", "game-hosted", "public", "\n", ".", "/a", "a/../b", "sha256:0"),
    *([], ["a"], [{}], ["public"], {}, {"type": "string"}, {"port": 9000}, {"requests": {"gpu": 1}}),
]
NEW_KEYS = ["extra", "file", "image", "startup", "resources", "tokens", "players", "player_names", "instance_type"]


def places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield (*path, key), child
        yield from places(child, (*path, key))


def mutant(rng):
    document = rng.choice([samples.everything(), samples.everything(), samples.game_hosted(samples.built(), "bot")])
    path, old = rng.choice(list(places(document)))
    if isinstance(old, dict) and rng.random() < 0.6:
        return document, {(*path, rng.choice(NEW_KEYS)): rng.choice(VALUES[1:])}
    if isinstance(old, list) and rng.random() < 0.4:
        return document, {path: old * 2}
    return document, {path: rng.choice(VALUES)}


def test_we_fail_exactly_what_the_official_loader_refuses(tmp_path):
    rng = random.Random(1)
    cases = [(samples.everything(), {}), *(mutant(rng) for _ in range(MUTANTS))]
    write(tmp_path, {f"{n}.json": edited(document, changes) for n, (document, changes) in enumerate(cases)})
    paths = [tmp_path / f"{n}.json" for n in range(len(cases))]
    refusals = official_refusals(paths)
    disagreements = []
    for path, (_, changes), refusal in zip(paths, cases, refusals, strict=True):
        report = validate([path], ignore=[f"manifest.{name}" for name in BEYOND_THE_LOADER])
        findings = [finding for result in report.checks for finding in result.findings]
        if bool(findings) != bool(refusal) or not all(finding.official_refuses for finding in findings):
            disagreements.append((changes, refusal, [finding.message for finding in findings]))
    assert disagreements == []
    assert refusals[0] is None
    assert 0.1 < refusals.count(None) / len(refusals) < 0.9
