"""Writes a project around the specimen game, with some of its switches on."""

import json
import shutil
from pathlib import Path

from coworld_author.commands.certify import certify
from coworld_author.judge.registry import all_checks
from coworld_author.report.record import Status

SPECIMEN = Path(__file__).parents[1] / "specimen"
REPOSITORY = Path(__file__).parents[2]
PRIVATE_CODE = "[game]\nprivate_fields = ['$.code']"


def config(seats=2, **changes):
    players = [{"name": f"Seat {slot}"} for slot in range(seats)]
    return {"players": players, "turns": 8, "turn_timeout_seconds": 2, "player_connect_timeout_seconds": 180, **changes}


def manifest(switches="", *, hosted=False, image=None):
    """A template; or with `image`, a built manifest."""
    env = {"SPECIMEN": switches}
    reference = image or "{{GAME_IMAGE}}"
    baseline = {"file": "seat_file.py"} if hosted else {"image": reference, "run": ["python", "player.py"], "env": env}
    text = {
        "type": "text",
        "value": "Each turn a seat is dealt a private card, and scores the prize by naming it. " * 4,
    }
    named = {"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}}
    return {
        "tags": ["cards", "test", "small"],
        "game": {
            "name": "specimen",
            **({"version": "1.0.0"} if image else {}),
            "description": "A small game with switchable faults.",
            "owner": "coworld-author",
            "player_runtime": "game-hosted" if hosted else "platform-hosted",
            "runnable": {"type": "game", "image": reference, "run": ["python", "game.py"], "env": dict(env)},
            "config_schema": {
                "type": "object",
                "required": ["tokens"],
                "properties": {
                    "tokens": {"type": "array", "minItems": 2, "maxItems": 3, "items": {"type": "string"}},
                    "players": {"type": "array", "items": named},
                    "seed": {"type": "integer"},
                    "mode": {"type": "string"},
                    "turns": {"type": "integer"},
                    "tick_seconds": {"type": "number"},
                    "turn_timeout_seconds": {"type": "number"},
                    "player_connect_timeout_seconds": {"type": "number"},
                },
            },
            "results_schema": {
                "type": "object",
                "required": ["scores"],
                "properties": {"scores": {"type": "array"}, "turns": {"type": "integer"}},
            },
            "protocols": {"player": dict(text), "global": dict(text)},
            "docs": {"readme": dict(text)},
        },
        "player": [{"id": "baseline", "name": "Baseline", "type": "player", "description": "Plays.", **baseline}],
        "variants": [{"id": "league", "name": "League", "description": "Longer.", "game_config": config(turns=12)}],
        "certification": {"game_config": config(seed=5), "players": [{"player_id": "baseline"}] * 2},
    }


def brisk(manifest):
    manifest["certification"]["game_config"]["turn_timeout_seconds"] = 0.4


def long_league(manifest):
    brisk(manifest)
    manifest["variants"][0]["game_config"]["turn_timeout_seconds"] = 200


def broken_variant(manifest):
    variant = {"id": "fog", "name": "Fog", "description": "Foggy.", "game_config": config(mode="broken")}
    manifest["variants"].append(variant)


def write_project(folder, switches="", *, hosted=False, image=None, edit=None, settings=""):
    """Return the path to certify: a project for the process runtime, or with `image` a built manifest."""
    folder.mkdir(parents=True, exist_ok=True)
    document = manifest(switches, hosted=hosted, image=image)
    if edit:
        edit(document)
    shutil.copy(SPECIMEN / "seat_file.py", folder)
    path = folder / ("coworld_manifest.json" if image else "coworld_manifest_template.json")
    path.write_text(json.dumps(document, indent=2))
    if image:
        return path
    service = {"image": "coworld-author-specimen", "platform": "linux/amd64", "build": {"context": str(SPECIMEN)}}
    (folder / "compose.yaml").write_text(json.dumps({"services": {"game": service}}))
    (folder / "coworld-author.toml").write_text(f"[process]\nenabled = true\nworkdir = '{SPECIMEN}'\n{settings}")
    return folder


def certify_specimen(
    folder, switches="", *, hosted=False, image=None, edit=None, settings="", browser=False, **options
):
    """Checks that open a browser are left out unless `browser` is true."""
    if not browser:
        options["ignore"] = [*options.get("ignore", ()), *(c.id for c in all_checks() if "browser" in c.needs)]
    path = write_project(folder / "project", switches, hosted=hosted, image=image, edit=edit, settings=settings)
    options = {"runtime": "docker" if image else "process", "timeout_seconds": 40 if image else 20, **options}
    return certify(path, output_dir=folder / "out", **options)


def complaints(report):
    """Each check that failed or warned, with its status."""
    return {result.id: result.status.value for result in report.checks if result.status in (Status.FAIL, Status.WARN)}


def unchecked(report):
    return {result.id: result.reason for result in report.checks if result.status == Status.UNCHECKED}


def official(report):
    return {step.id: step.status for step in report.official_steps}
