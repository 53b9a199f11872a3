"""A game as `init` meets it: a compiled server with a manifest template, and nothing of ours."""

import json
import subprocess

from coworld_author.scaffold.choices import Choices
from coworld_author.scaffold.template import render_project

TEMPLATE = "coworld_manifest_template.json"
PROTOCOL = """\
The game sends:

```json
{"type": "state", "turn": N, "you": {"slot": 0, "role": "wolf", "notes": [...]},

 "seats": [{name, alive, hand}]}
```

`you.notes` is private to the seat. Its `mission` comes once.
"""


def repository(folder, branch="main"):
    subprocess.run(["git", "init", "-q", "-b", branch, folder], check=True)
    return folder


def existing_game(folder, change=lambda manifest: None, file=TEMPLATE):
    files = render_project(Choices("night-watch", "us", "platform-hosted", 2, 4))
    manifest = json.loads(next(text for path, text in files.items() if path.name == TEMPLATE))
    game = manifest["game"]
    config = {"rngSeed": 1, "lobbyWaitSeconds": 30, "turnTimeoutMs": 500, "num_agents": 2}
    tokens = game["config_schema"]["properties"]["tokens"]
    properties = {"tokens": tokens, **{key: {"type": "integer"} for key in config}}
    game["config_schema"] = {"type": "object", "required": ["tokens"], "properties": properties}
    for holder in (manifest["certification"], *manifest["variants"]):
        holder["game_config"] = config
    manifest["tags"] = ["party", "llm", "night"]
    game["description"] = "A game of bluffing."
    game["runnable"]["run"] = ["/bin/night-watch"]
    game["protocols"]["player"] = {"type": "text", "value": PROTOCOL}
    game["results_schema"]["properties"] |= {"roles": {"type": "array"}, "allegiance": {"type": "array"}}
    for key, kind in (("lovers", "string"), ("points", "integer")):
        told = {"type": "array", "items": {"type": kind}, "description": "From the secret pairs."}
        game["results_schema"]["properties"][key] = told
    change(manifest)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / file).write_text(json.dumps(manifest))
    (folder / "compose.yaml").write_text("services:\n  game:\n    image: night-watch\n    build: .\n")
    return folder
