"""References to reporters, which write about finished episodes on the platform."""

from typing import Annotated, Any

from pydantic import Discriminator, Field, Tag

from coworld_author.manifest.base import RULE, JsonObject, Part

BRANCH_TAGS = ("[platform]", "[wasm]")
"""What pydantic adds to an error's path for each kind of reference."""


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
