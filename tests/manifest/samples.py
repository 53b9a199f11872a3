"""Sound manifests and projects for tests to spoil."""

import copy
import json
from functools import reduce
from operator import getitem

REMOVED = ...  # Unlike a bare object, it gives every worker the same test ids.
DIGEST = "sha256:" + "a" * 64
COMPOSE = "services:\n  tiny:\n    image: tiny:latest\n    platform: linux/amd64\n    build: .\n"
HOOK = '#!/bin/sh\nmkdir -p "$1" && cp -R viewer/. "$1"\n'


def _doc():
    return {"type": "text", "value": "Words."}


def role(kind, name, **keys):
    return {"type": kind, "id": name, "name": name.title(), "description": "Plays.", **keys}


def built():
    """A small manifest that the platform accepts."""
    tokens = {"type": "array", "items": {"type": "string"}, "minItems": 2, "maxItems": 4}
    named = {"type": "object", "properties": {"name": {"type": "string"}}}
    return {
        "tags": ["small", "quick", "test"],
        "game": {
            "name": "tiny",
            "version": "1.0.0",
            "description": "A tiny game.",
            "owner": "author@example.com",
            "config_schema": {
                "type": "object",
                "required": ["tokens"],
                "additionalProperties": False,
                "properties": {
                    "tokens": tokens,
                    "players": {"type": "array", "items": named},
                    "num_agents": {"type": "integer"},
                    "rounds": {"type": "integer", "minimum": 1},
                },
            },
            "results_schema": {"type": "object", "required": ["scores"]},
            "runnable": {"type": "game", "image": "tiny:1", "run": ["python", "game.py"]},
            "protocols": {"player": _doc(), "global": _doc()},
            "docs": {"readme": _doc()},
        },
        "player": [role("player", "baseline", image="tiny:1")],
        "variants": [{"id": "duel", "name": "Duel", "description": "Two seats.", "game_config": {"num_agents": 2}}],
        "certification": {
            "game_config": {"rounds": 1},
            "players": [{"player_id": "baseline"}, {"player_id": "baseline"}],
        },
    }


def template():
    image = "{{TINY_IMAGE}}"
    return edited(built(), {"game.version": REMOVED, "game.runnable.image": image, "player.0.image": image})


def game_hosted(document, file):
    return edited(document, {"game.player_runtime": "game-hosted", "player.0.image": REMOVED, "player.0.file": file})


def wasm_reporter():
    output = {"name": "recap", "type": "text", "description": "A recap."}
    attributes = {"purpose": "Recaps.", "world": "softmax:reporter", "outputs": [output]}
    return {"wasm": "recap.wasm", "id": "recap", "display_name": "Recap", "description": "", "attributes": attributes}


def everything():
    """A manifest that uses every key of the format."""
    requests = {"cpu": "2", "memory": "1Gi", "gpu": 1, "instance-type": "g6.xlarge", "ephemeral-storage": "9Gi"}
    task = {"isolation": "coding", "image": DIGEST, "cpu_millis": 100, "memory_mib": 1024, "storage_mib": 64}
    task |= {"max_instances": 1, "max_concurrent_instances": 1, "startup_timeout_seconds": 9}
    task |= {"network": "no-network", "network_transitions": []}
    badge = {"name": "First", "description": "Win.", "points": 1}
    panels = [{"title": "Moves", "kinds": ["move"]}]
    page = {"id": "faq", "title": "FAQ", "content": {"type": "uri", "value": "https://tiny.games/faq"}}
    supporting = ("commissioner", "grader", "diagnoser", "optimizer")
    return edited(
        built(),
        {
            "$schema": "manifest.schema.json",
            "apiVersion": "coworld.softmax.com/v1",
            "players_per_user": 1,
            "episode_timeout_minutes": 20,
            "reporter": [{"reporter": "owner/recap@1"}, wasm_reporter()],
            **{kind: [role(kind, kind, image="tiny:1", resources={"requests": {}})] for kind in supporting},
            "game.player_runtime": "platform-hosted",
            "game.memory": {"protocol": "append-v1"},
            "game.promo": {"video_url": "https://example.com/video"},
            "game.replay_viewer": {"bundle": DIGEST, "replay_compression": "gzip", "format_identity": "v1"},
            "game.achievements": [{"id": "first", **badge}, {"id": "duel", **badge}],
            "game.log": {"agent_label_field": "agent", "team_field": "team", "objective": "Win.", "panels": panels},
            "game.task_environments": {"shell": task},
            "game.protocols.engine_runtime": "cogweb",
            "game.docs.pages": [page],
            "game.runnable.env": {"MODE": "fast"},
            "game.runnable.resources": {"requests": requests, "limits": {"cpu": "4", "memory": "2Gi"}},
            "player.0.startup": {"port": 9000, "path": "/ready", "timeout_seconds": 60},
            "player.0.source_url": "https://example.com/source",
            "player.0.repository_url": "https://example.com/repository",
            "certification.game_config.players": [{"name": "A"}, {"name": "B"}],
        },
    )


def edited(document, changes):
    """A copy with values set or removed; a path is a tuple, or a string such as "player.0.id"."""
    document = copy.deepcopy(document)
    for path, value in changes.items():
        *parents, key = [int(p) if p.isdigit() else p for p in path.split(".")] if isinstance(path, str) else path
        holder = reduce(getitem, parents, document)
        if value is REMOVED:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(value)
    return document


def places(value, path=()):
    """Every value inside a document, with its path."""
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield (*path, key), child
        yield from places(child, (*path, key))


def renamed(document, path, key):
    """The changes that give the value at `path` another key."""
    return {path: REMOVED, (*path[:-1], key): reduce(getitem, path, document)}


def write(folder, files):
    """Write text, bytes or JSON by relative path; scripts become executable."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = content if isinstance(content, str | bytes) else json.dumps(content, indent=2)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        if name.endswith(".sh"):
            path.chmod(0o755)
    return folder


def project(folder, document=None, files=None):
    return write(
        folder, {"coworld_manifest_template.json": document or template(), "compose.yaml": COMPOSE} | (files or {})
    )
