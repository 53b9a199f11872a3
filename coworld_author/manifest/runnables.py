"""What a manifest asks the platform to run: the game, its players and the supporting roles, with their resources."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Discriminator, Field, Tag, field_validator

from coworld_author.manifest.base import RULE, BrokenRule, JsonObject, Part, broken_rule, package_reference
from coworld_author.manifest.text import quoted

_IMAGE = "A Docker image. In a template, {{NAME_IMAGE}} stands for the image of the Compose service `name`."
_TYPE = "The role; it must match the section that holds this entry."
BRANCH_TAGS = ("[platform]", "[wasm]")
"""What pydantic adds to an error's path for each kind of reference."""
_QUANTITY = re.compile(r"\s*(\+?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?)\s*([KMGTPE]i|[numkKMGTPE])?")
_POWERS = {"n": -3, "u": -2, "m": -1, "k": 1, "K": 1, "M": 2, "G": 3, "T": 4, "P": 5, "E": 6}


class Startup(Part):
    """A gate that holds the game back until a slow player has warmed up."""

    port: int = Field(ge=1024, le=65535, description="The port on which the player reports that it is ready.")
    path: str = Field(default="/healthz", pattern=r"^/", description="The HTTP path that answers 200 once ready.")
    timeout_seconds: int = Field(default=1200, ge=1, le=1200, description="How long to wait for that answer.")


class Requests(Part):
    """What the scheduler sets aside for a container."""

    model_config = ConfigDict(validate_by_name=True)

    cpu: str | None = Field(default=None, description='Cores, as a Kubernetes quantity such as "2" or "500m".')
    memory: str | None = Field(default=None, description='Memory, as a Kubernetes quantity such as "512Mi".')
    gpu: int | None = Field(default=None, ge=1, le=1, strict=True, description="1 for a GPU; games and players only.")
    instance_type: str | None = Field(
        default=None,
        alias="instance-type",
        pattern=r"^[a-z][a-z0-9-]*\.[a-z0-9-]+$",
        description='The EC2 machine to run on, such as "g6.xlarge". A GPU must still be asked for with `gpu`.',
    )
    ephemeral_storage: str | None = Field(
        default=None,
        alias="ephemeral-storage",
        description='Disk for the unpacked image and its scratch files, such as "10Gi".',
    )


class Limits(Part):
    """What a hosted container may never exceed."""

    cpu: str | None = Field(default=None, description='The most cores it may use, such as "8".')
    memory: str | None = Field(default=None, description='The most memory it may use, such as "3Gi"; games only.')


class Resources(Part):
    """The compute that a container needs."""

    requests: Requests = Field(default_factory=Requests, description="What is reserved; a container may use more.")
    limits: Limits | None = Field(default=None, description="Hard ceilings. There are none unless declared.")


class Launch(Part):
    """How a container is started, whatever its role."""

    run: list[str] = Field(
        default_factory=list,
        description="The command, one argument per item. It replaces the image's entrypoint and command.",
    )
    env: dict[str, str] = Field(
        default_factory=dict, description="Environment variables. Anyone can read them, so never write a secret here."
    )
    source_url: str | None = Field(default=None, description="Where the source can be read; `build` pins the commit.")
    resources: Resources | None = Field(default=None, description="Compute needs, if not the role's defaults.")
    startup: Startup | None = Field(default=None, description="A warm-up gate; only for players that have an image.")

    def _refuse_startup(self, who: str) -> Iterator[BrokenRule]:
        if self.startup is not None:
            yield BrokenRule(f"is not allowed for {who}", "Remove it: only a player image can have it.", ("startup",))

    def _refuse_placement(self, who: str) -> Iterator[BrokenRule]:
        requests = self.resources.requests if self.resources else Requests()
        for key, value in (("gpu", requests.gpu), ("instance-type", requests.instance_type)):
            if value is not None:
                yield BrokenRule(
                    f"is not allowed for {who}",
                    "Remove it: only the game and player images choose their hardware.",
                    ("resources", "requests", key),
                )


class Runnable(Launch):
    """A container to start."""

    image: str = Field(description=_IMAGE)


class GameRunnable(Runnable):
    """The game's container."""

    type: Literal["game"] = Field(description=_TYPE)

    def broken_rules(self) -> Iterator[BrokenRule]:
        yield from self._refuse_startup("the game")


class _Listed(Part):
    """What names an entry of a role's list."""

    id: str = Field(min_length=1, description="A name for this entry that stays the same between versions.")
    name: str = Field(min_length=1, description="The name that people see.")
    description: str = Field(min_length=1, description="What it does, in a sentence or two.")
    repository_url: str | None = Field(default=None, description="The Git repository that `coworld optimize` clones.")


class Player(_Listed, Launch):
    """A bundled player: an image when the platform hosts players, a file when the game does."""

    type: Literal["player"] = Field(description=_TYPE)
    image: str | None = Field(default=None, description=_IMAGE)
    file: str | None = Field(
        default=None,
        min_length=1,
        description="For a game-hosted game: a file or folder, relative to the manifest. Upload makes it a digest.",
    )

    @field_validator("file")
    @classmethod
    def _is_in_the_package(cls, file: str | None) -> str | None:
        if file is None:
            return None
        if not PurePosixPath(file).parts:
            raise broken_rule("names the whole package", "Name the player's own file or folder.")
        return package_reference(file)

    def broken_rules(self) -> Iterator[BrokenRule]:
        if (self.image is None) == (self.file is None):
            yield BrokenRule(
                "has neither `image` nor `file`" if self.image is None else "has both `image` and `file`",
                'Give it `file` if game.player_runtime is "game-hosted", and `image` otherwise.',
            )
        elif self.file is not None:
            yield from self._refuse_startup("a player file")
            yield from self._refuse_placement("a player file")


class SupportingRole(_Listed, Runnable):
    """A container that works beside episodes, not in them."""

    file: None = Field(default=None, description="Not for this role: only a player can be a file.")

    @field_validator("file", mode="before")
    @classmethod
    def _is_not_a_file(cls, file: Any) -> None:
        if file is not None:
            raise broken_rule("is only for players", "Give this role an `image` instead.")

    def broken_rules(self) -> Iterator[BrokenRule]:
        yield from self._refuse_startup("a supporting role")
        yield from self._refuse_placement("a supporting role")


class Commissioner(SupportingRole):
    """Schedules a league's rounds and ranks its entrants."""

    type: Literal["commissioner"] = Field(description=_TYPE)


class Grader(SupportingRole):
    """Scores a finished episode."""

    type: Literal["grader"] = Field(description=_TYPE)


class Diagnoser(SupportingRole):
    """Explains how a policy plays."""

    type: Literal["diagnoser"] = Field(description=_TYPE)


class Optimizer(SupportingRole):
    """A workbench for improving a policy."""

    type: Literal["optimizer"] = Field(description=_TYPE)


class PlatformReporter(Part):
    """A reporter that is already on the platform."""

    reporter: str = Field(pattern=r"^[a-z0-9]+/[a-z0-9][a-z0-9_.-]*@[1-9][0-9]*$", description="owner/name@version")


class WasmReporter(Part):
    """A reporter that this package ships as a WebAssembly component."""

    wasm: str = Field(min_length=1, description="The component's file, relative to the manifest.")
    id: str = Field(min_length=1, description="Upload names the reporter after the game and this id.")
    display_name: str | None = Field(default=None, max_length=200, description="The name that people see.")
    description: str | None = Field(default=None, max_length=2000, description="What it reports on.")
    attributes: JsonObject = Field(
        description="`purpose`, `world`, and `outputs`: a list of objects with `name`, `type` and `description`."
    )


def _branch(value: Any) -> str | None:
    """Pick the kind that the author meant, so that errors come from one branch only."""
    if isinstance(value, dict):
        if "reporter" in value:
            return "[platform]"
        if "image" in value and "wasm" not in value:
            return None
        return "[wasm]" if value.keys() & {"wasm", "attributes"} else "[platform]" if len(value) == 1 else None
    if isinstance(value, PlatformReporter):
        return "[platform]"
    return "[wasm]" if isinstance(value, WasmReporter) else None


Reporter = Annotated[
    Annotated[PlatformReporter, Tag("[platform]")] | Annotated[WasmReporter, Tag("[wasm]")],
    Discriminator(
        _branch,
        custom_error_type=RULE,
        custom_error_message="{message}",
        custom_error_context={
            "message": "is not a reporter reference",
            "remedy": 'Write {"reporter": "owner/name@1"}, or an object with `wasm`, `id` and `attributes`. '
            "A reporter is no longer a container; if the game needs none, remove the entry.",
        },
    ),
]


def cpu_cores(text: str) -> float:
    """The cores in a quantity such as "2" or "500m"."""
    return float(_amount(text, 'CPU quantity such as "2" or "500m"'))


def memory_bytes(text: str) -> int:
    """The bytes in a quantity such as "512Mi" or "2G"."""
    return int(_amount(text, 'memory quantity such as "512Mi" or "2Gi"'))


def _amount(text: str, expected: str) -> Decimal:
    if match := _QUANTITY.fullmatch(text) if len(text) < 100 else None:
        amount, suffix = Decimal(match[1]), match[2]
        if suffix:
            amount *= Decimal(1024 if suffix.endswith("i") else 1000) ** _POWERS[suffix[0]]
        if math.isfinite(amount):
            return amount
    raise ValueError(f"{quoted(text)} is not a {expected}")
