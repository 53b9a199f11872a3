"""The reference game inside the installed official package, copied so that it runs with no registry or GitHub."""

import json
import shutil
import subprocess
from pathlib import Path

import yaml


def copy_paint_arena(oracle_python, folder, **fixture):
    script = "import importlib.util; print(importlib.util.find_spec('coworld').origin)"
    package = Path(subprocess.check_output([oracle_python, "-c", script], text=True).strip()).parent
    shutil.copytree(package / "examples/paintarena", folder, ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "tools/build_replay_viewer.sh").chmod(0o755)

    template = folder / "coworld_manifest_template.json"
    manifest = json.loads(template.read_text(), object_hook=_without_source_url)
    del manifest["commissioner"]
    manifest["certification"]["game_config"].update(fixture)
    template.write_text(json.dumps(manifest, indent=2))

    compose = yaml.safe_load((folder / "compose.yaml").read_text())
    del compose["services"]["commissioner"]
    (folder / "compose.yaml").write_text(yaml.safe_dump(compose))
    return folder


def _without_source_url(node):
    return {key: value for key, value in node.items() if key != "source_url"}
