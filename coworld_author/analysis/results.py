"""Whether an episode's results fit the schema that its game declares."""

import json
from functools import lru_cache

from coworld_author.evidence.episode import Episode
from coworld_author.manifest.game_schemas import SchemaError, schema_errors
from coworld_author.manifest.model import Manifest


def results_misfit(manifest: Manifest, episode: Episode) -> SchemaError | None:
    """The first value that the schema refuses. A fault of the schema itself is none."""
    return _misfit(json.dumps(manifest.game.results_schema), episode)


@lru_cache(maxsize=256)  # Planning asks again whenever an episode ends.
def _misfit(schema_json: str, episode: Episode) -> SchemaError | None:
    errors = schema_errors(json.loads(schema_json), episode.results.value) if episode.results else []
    return next((error for error in errors if error.kind == "value"), None)
