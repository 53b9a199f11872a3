"""How the containers are started: their images, commands, environment and resources."""

import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from coworld_author.checks.manifest.common import content_check
from coworld_author.judge.declaration import Outcome, Skip, fail, warn
from coworld_author.manifest.base import JsonPath
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.runnables import Resources, cpu_cores, memory_bytes
from coworld_author.manifest.source import ManifestSource
from coworld_author.manifest.template import is_placeholder
from coworld_author.manifest.text import dotted, quoted

_PLACEHOLDER = re.compile(r"\{\{ ?\w+_IMAGE ?\}\}")
_ARGUMENT = re.compile(r"--?\w|/")
# What the platform reserves for a role that asks for nothing, among the limits that it honours.
_DEFAULT_REQUESTS = {"game": {"cpu": "1", "memory": "512Mi"}, "player": {"cpu": "250m"}}


def _plays(path: JsonPath) -> bool:
    return path[0] in ("game", "player")


@content_check(
    "manifest.placeholders",
    "Placeholders stand only where a build replaces them",
    why="A build replaces an `image` that is exactly {{NAME_IMAGE}}. Any other spelling, and a placeholder in `run` or "
    "`env`, reaches the platform as it is written.",
    fix="Write {{NAME_IMAGE}} as the whole value of `image`, and put the tag in compose.yaml.",
    step="images-reachable",
    stops="play",
)
def placeholders(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    for path, image in manifest.images():
        if not is_placeholder(image) and re.search(r"[{}$<>\s]|^$", image):
            message = f"{quoted(image)} is neither an image nor a placeholder that a build replaces."
            yield fail(message, location=source.locate(*path), official_refuses=True)
    for path, role in manifest.roles():
        texts: list[tuple[JsonPath, str]] = [(("run", index), item) for index, item in enumerate(role.run)]
        texts += [(("env", name), value) for name, value in role.env.items()]
        for place, text in texts:
            if found := _PLACEHOLDER.search(text):
                message = f"`{dotted((*path, *place))}` holds {quoted(found[0])}, which no build replaces there."
                yield warn(message, "Write the value itself.", location=source.locate(*path, *place))


@content_check(
    "manifest.run",
    "Each `run` has one argument per item",
    why="No shell splits `run`. Its first item is the name of a program, spaces and all.",
    fix='Write ["python", "-m", "game"]; or, for a shell\'s features, ["sh", "-c", "…"].',
    step="smoke-episode",
    stops="play",
)
def run(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    for path, role in manifest.roles():
        if not role.run or role.image is None:
            continue
        program, *arguments = _words(role.run[0]) or [""]
        subject, location = f"`{dotted((*path, 'run', 0))}`", source.locate(*path, "run", 0)
        split = quoted([program, *arguments, *role.run[1:]])
        remedy = "" if split.endswith("…") else f"Write {split}."
        if not program:
            yield fail(f"{subject} names no program.", location=location, official_refuses=_plays(path))
        elif arguments and ("/" not in program or any(_ARGUMENT.match(word) for word in arguments)):
            message = f"{subject} is a whole command, and no program is named {quoted(role.run[0])}."
            yield fail(message, remedy, location=location, official_refuses=_plays(path))
        elif arguments and not any("/" in word for word in arguments):  # Or else a folder has a space in its name.
            yield warn(f"{subject} looks like a whole command: {quoted(role.run[0])}.", remedy, location=location)


def _words(command: str) -> list[str]:
    try:
        return shlex.split(command[:1000])
    except ValueError:
        return command.split()


class _Quantity(NamedTuple):
    text: str
    amount: float | None
    error: str = ""


@content_check(
    "manifest.resources",
    "Resource quantities can be read",
    why="The format takes any string for a quantity, but no container can be started with one that does not parse.",
    fix='Write a Kubernetes quantity: "2" or "500m" for CPU; "512Mi" or "2Gi" for memory and disk.',
    step="smoke-episode",
    stops="play",
)
def resources(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    declared = _declared(manifest)
    if not declared:
        yield Skip("No resources are declared.")
    for role_path, quantities in declared:
        for (group, key), quantity in quantities.items():
            path = (*role_path, "resources", group, key)
            if quantity.amount is None:
                # The official runner reads the limit, or else the request.
                is_read = key != "ephemeral-storage" and (group == "limits" or ("limits", key) not in quantities)
                refuses = is_read and _plays(role_path) and not (role_path[0] == "player" and manifest.game_hosted)
                yield fail(
                    f"`{dotted(path)}`: {quantity.error}.", location=source.locate(*path), official_refuses=refuses
                )
            elif key != "cpu" and quantity.amount < 2**20:
                message = f"`{dotted(path)}` is {quoted(quantity.text)}, which is under one megabyte."
                yield warn(
                    message,
                    "Write Mi or Gi: a bare number is bytes, and m is thousandths.",
                    location=source.locate(*path),
                )


@content_check(
    "manifest.resource-limits",
    "The platform accepts the resource limits",
    why="Upload refuses a limit below the request, declared or default, because no such pod can be scheduled. The "
    "defaults are 1 CPU and 512Mi for a game, and 250m CPU for a player. Authors report that it also refuses a "
    "player's CPU limit under 1, which warns.",
    fix="Raise the limit, or declare a request that is no larger.",
)
def resource_limits(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    limited = [
        (path, key, amounts) for path, amounts in _declared(manifest) for group, key in amounts if group == "limits"
    ]
    if not limited:
        yield Skip("No limits are declared.")
    for role_path, key, quantities in limited:
        default = _DEFAULT_REQUESTS.get(str(role_path[0]), {}).get(key)
        limit, asked = quantities["limits", key], quantities.get(("requests", key))
        request = asked or _quantity(key, default or "0")
        if limit.amount is None:
            continue
        path = (*role_path, "resources", "limits", key)
        is_player_cpu = role_path[0] == "player" and key == "cpu" and not manifest.game_hosted
        if request.amount is not None and 0 < limit.amount < request.amount:
            which = "its request" if asked else "the default request"
            message = f"`{dotted(path)}` is {quoted(limit.text)}, below {which}, {quoted(request.text)}."
            # The platform ignores the limits of other roles, and the resources of a player file.
            honoured = default and not (role_path[0] == "player" and manifest.game_hosted)
            remedy = "Raise the limit to 1 or more, and to no less than the request." if is_player_cpu else ""
            yield (fail if honoured else warn)(message, remedy, location=source.locate(*path))
        elif is_player_cpu and limit.amount < 1:
            yield warn(
                f"`{dotted(path)}` is {quoted(limit.text)}. Upload is reported to refuse a player's CPU limit under 1.",
                'Write "1" or more, or remove the limit. A request may be smaller.',
                location=source.locate(*path),
            )


def _declared(manifest: Manifest) -> list[tuple[JsonPath, dict[tuple[str, str], _Quantity]]]:
    return [(path, _quantities(role.resources)) for path, role in manifest.roles() if role.resources]


def _quantities(wanted: Resources) -> dict[tuple[str, str], _Quantity]:
    """By group and key."""
    written = {
        ("requests", "cpu"): wanted.requests.cpu,
        ("requests", "memory"): wanted.requests.memory,
        ("requests", "ephemeral-storage"): wanted.requests.ephemeral_storage,
        ("limits", "cpu"): wanted.limits.cpu if wanted.limits else None,
        ("limits", "memory"): wanted.limits.memory if wanted.limits else None,
    }
    return {(group, key): _quantity(key, text) for (group, key), text in written.items() if text}


def _quantity(key: str, text: str) -> _Quantity:
    try:
        return _Quantity(text, cpu_cores(text) if key == "cpu" else memory_bytes(text))
    except ValueError as error:
        return _Quantity(text, None, str(error))
