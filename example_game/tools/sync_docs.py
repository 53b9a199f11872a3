"""Copy the README and the protocol pages into the manifest template, which is where players read them."""

import json
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parent.parent
TEMPLATE = PROJECT / "coworld_manifest_template.json"


def synced_template() -> dict[str, Any]:
    manifest: dict[str, Any] = json.loads(TEMPLATE.read_text(encoding="utf-8"))
    game = manifest["game"]
    game["docs"]["readme"] = _inline("README.md")
    game["protocols"]["player"] = _inline("docs/player_protocol.md")
    game["protocols"]["global"] = _inline("docs/global_protocol.md")
    return manifest


def _inline(path: str) -> dict[str, str]:
    return {"type": "text", "value": (PROJECT / path).read_text(encoding="utf-8")}


if __name__ == "__main__":
    TEMPLATE.write_text(json.dumps(synced_template(), indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
