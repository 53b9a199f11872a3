"""`validate` beside the official tool's start-up, and as a manifest grows."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import OURS, Figure, compare, official
from tests.support.specimen import REPOSITORY, config, manifest

LARGEST_PUBLIC_BYTES = 332_000


def measure(folder: Path) -> Iterator[Figure]:
    large, tenfold = (_grown(folder, scale * LARGEST_PUBLIC_BYTES) for scale in (1, 10))
    for name, path in (("the example game", REPOSITORY / "example_game"), ("a 332 kB manifest", large)):
        ours = [OURS, "validate", path]
        yield compare(f"`validate` / `coworld --help`, {name}", 0.25, ours, official("--help"), folder, pairs=9)[0]
    slow, quick = ([OURS, "validate", path] for path in (tenfold, large))
    yield compare("`validate` of 3.3 MB / of 332 kB", 10, slow, quick, folder)[0]


def _grown(folder: Path, size: int) -> Path:
    """The specimen with more of everything that costs time: settings, variants and pages."""
    document = manifest(image="specimen:1")
    game, number = document["game"], 0
    game["docs"]["pages"] = []
    while len(text := json.dumps(document, indent=2)) < size:
        settings = {f"setting_{number}_{n}": n for n in range(12)}
        for name in settings:
            described = {"description": "How much of it there is.", "type": "integer", "minimum": 0, "default": 1}
            game["config_schema"]["properties"][name] = described
        variant = {"name": "More", "description": "Another.", "game_config": config(**settings)}
        document["variants"].append({"id": f"more-{number}", **variant})
        page = {"type": "text", "value": "Each turn a seat is dealt a card.\n" * 600}
        game["docs"]["pages"].append({"id": f"page-{number}", "title": "More", "content": page})
        number += 1
    path = folder / f"{size}.json"
    path.write_text(text)
    return path
