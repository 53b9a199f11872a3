"""What the manifest puts in its containers' environment. Anyone can read it."""

import re
from collections.abc import Iterator

from coworld_author.checks.manifest.common import content_check
from coworld_author.evidence.credentials import credential_in_assignment, credential_in_text
from coworld_author.judge.declaration import Outcome, Skip, fail, warn
from coworld_author.manifest.base import JsonPath
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.model_settings import SIDECAR_VARIABLES
from coworld_author.manifest.source import ManifestSource
from coworld_author.manifest.text import dotted, quoted

_LONGEST_VALUE = 10_000
_SECRET = re.compile(r"secret://coworld/([^/]+)/[^/]+")
_SET_FOR = {
    "game": (
        *("COGAME_HOST", "COGAME_PORT", "COGAME_CONFIG_URI", "COGAME_RESULTS_URI", "COGAME_SAVE_REPLAY_URI"),
        *("COGAME_LOAD_REPLAY_URI", "COGAME_PLAYER_FAILURE_URI", "COGAME_SAVE_TRAJECTORY_URI"),
        *("COGAME_PLAYER_SEATS_URI", "COWORLD_EPISODE_ID", "COWORLD_GAME_VERSION", "COWORLD_SOURCE_REVISION"),
    ),
    "player": (
        *("COWORLD_PLAYER_WS_URL", "COGAMES_ENGINE_WS_URL"),
        *("COWORLD_PLAYER_ARTIFACT_UPLOAD_URL", "COWORLD_PLAYER_START_URL"),
    ),
}


def _variables(manifest: Manifest) -> Iterator[tuple[JsonPath, str, str]]:
    for path, role in manifest.roles():
        for name, value in role.env.items():
            yield (*path, "env", name), name, value[:_LONGEST_VALUE]


@content_check(
    "manifest.credentials",
    "The manifest holds no credential",
    why="An uploaded manifest is public, with its `env` and `run`. A key of a well-known shape fails; an opaque value "
    "under a name such as API_KEY warns.",
    fix="Revoke it. Store the game's secrets with `coworld secret put`, and write secret://coworld/GAME/NAME. Give a "
    "player its secrets with --secret-env.",
)
def credentials(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    arguments = (
        ((*path, "run", index), "", item[:_LONGEST_VALUE])
        for path, role in manifest.roles()
        for index, item in enumerate(role.run)
    )
    for path, name, value in (*_variables(manifest), *arguments):
        if kind := credential_in_text(value):
            yield fail(f"`{dotted(path)}` holds {kind}.", location=source.locate(*path))
        elif credential_in_assignment(name, value):
            # An excerpt masks only the shapes that it knows.
            location = source.locate(*path).model_copy(update={"excerpt": None, "caret": None})
            yield warn(f"`{dotted(path)}` looks like a credential.", location=location)


@content_check(
    "manifest.secrets",
    "Secret references name this game",
    why="The platform resolves secret://coworld/GAME/NAME only in the game's own `env`, and only when GAME is "
    "game.name. Local runs map any reference, so a wrong one first shows when hosted.",
    fix="Write secret://coworld/GAME/NAME with game.name as GAME, and store the secret under that name.",
)
def secrets(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    references = [(path, value) for path, _, value in _variables(manifest) if value.startswith("secret:")]
    if not references:
        yield Skip("The manifest refers to no secret.")
    for path, value in references:
        location, parts = source.locate(*path), _SECRET.fullmatch(value)
        if path[0] != "game":
            message = f"`{dotted(path)}` refers to a secret, but only the game's container is given them."
            yield warn(message, "Remove it. Give a player its secrets with --secret-env.", location=location)
        elif parts is None:
            # Without the slashes it may be a value of the game's own, which the platform passes on untouched.
            finding = fail if value.startswith("secret://") else warn
            yield finding(f"{quoted(value)} is not of the form secret://coworld/GAME/NAME.", location=location)
        elif parts[1] != manifest.game.name:
            message = f"The secret belongs to {quoted(parts[1])}, but game.name is {quoted(manifest.game.name)}."
            yield fail(message, location=location)


@content_check(
    "manifest.reserved-env",
    "`env` sets no variable that the platform owns",
    why="The runner sets a container's addresses, and the hosted platform sets its model route and keys. What the "
    "manifest says for these is overwritten.",
    fix="Remove it, and read the value that the container is given. Use a name of your own for anything else.",
)
def reserved_env(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    for path, name, value in _variables(manifest):
        set_by_runner = _SET_FOR.get(str(path[0]))
        if set_by_runner is None or credential_in_assignment(name, value):  # That is manifest.credentials' to tell.
            continue
        if path[0] == "player" and name == "COWORLD_LLM_ENABLED":  # This is how a bundled player asks for a model.
            continue
        if name in set_by_runner or name in SIDECAR_VARIABLES:
            who = "the runner overwrites it" if name in set_by_runner else "hosted model routing overrides it"
            yield warn(f"`{dotted(path)}` is reserved: {who}.", location=source.locate(*path, key=True))
