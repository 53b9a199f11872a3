"""The runtimes by name, and what each can do. A runtime's own module is imported only when it is wanted."""

import pkgutil
from typing import TYPE_CHECKING, Literal, get_args

from coworld_author.errors import UsageError
from coworld_author.evidence.terms import Capability

if TYPE_CHECKING:
    from coworld_author.manifest.settings import Settings
    from coworld_author.manifest.source import ManifestSource
    from coworld_author.runtimes.interface import Backend

RuntimeChoice = Literal["auto", "docker", "process"]
RUNTIME_CHOICES: tuple[RuntimeChoice, ...] = get_args(RuntimeChoice)

# In the order that `auto` tries them.
RUNTIMES = {
    "docker": ("containers:DockerBackend", frozenset(Capability)),
    "process": ("processes:ProcessBackend", frozenset({Capability.RELAY})),
}


def require_known_runtime(choice: str) -> None:
    if choice not in RUNTIME_CHOICES:
        *others, last = RUNTIME_CHOICES
        raise UsageError(f"There is no runtime named {choice!r}.", f"Choose {', '.join(others)} or {last}.")


def capabilities_of(name: str | None) -> frozenset[Capability]:
    return RUNTIMES[name][1] if name in RUNTIMES else frozenset()


def capabilities_of_choice(choice: str) -> frozenset[Capability]:
    """The most that a run with this `--runtime` can have."""
    return capabilities_of(next(iter(RUNTIMES)) if choice == "auto" else choice)


def backend_named(name: str) -> type["Backend"]:
    backend: type[Backend] = pkgutil.resolve_name(f"{__package__}.{RUNTIMES[name][0]}")
    return backend


def runtimes_to_try(choice: str, source: "ManifestSource", settings: "Settings", supplied_players: bool) -> list[str]:
    """Supplied players are not the project's own code, so `auto` never runs them outside an image."""
    if choice == "auto":
        safe = [name for name in RUNTIMES if Capability.IMAGES in capabilities_of(name) or not supplied_players]
        return [name for name in safe if not backend_named(name).refusal(source, settings)]
    require_known_runtime(choice)
    if refusal := backend_named(choice).refusal(source, settings):
        raise UsageError(f"The {choice} runtime cannot be used: {refusal}.", f"Use --runtime {next(iter(RUNTIMES))}.")
    return [choice]
