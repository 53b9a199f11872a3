"""Matches a template's images with the services of its Compose file."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from coworld_author.manifest.base import JsonPath
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.spelling import did_you_mean, near_miss
from coworld_author.manifest.text import Problem, printable, quoted, shortened

if TYPE_CHECKING:
    from coworld_author.manifest.compose import ComposeFile, Service
    from coworld_author.manifest.source import ManifestSource


@dataclass(frozen=True)
class MatchedImages:
    """Where each image of a template comes from. Services that it does not use are left out, faults and all."""

    services: dict[JsonPath, "Service"]
    """By the path of the `image` in the manifest."""
    unmatched: list[Problem]
    """One for each distinct placeholder that no service answers to."""
    problems: list[Problem]
    unset_variables: list[Problem]


def is_placeholder(image: str) -> bool:
    return image.startswith("{{") and image.endswith("}}")


def match_images(source: "ManifestSource", manifest: Manifest, compose: "ComposeFile | None") -> MatchedImages:
    if compose and compose.problems:
        return MatchedImages({}, [], list(compose.problems), [])
    placeholders = [service.placeholder for service in compose.services] if compose else []
    known = shortened(", ".join(placeholders), 300)
    remedy = printable(f"Add that service to the Compose file, or write one of: {known or '(it has none)'}.")
    services: dict[JsonPath, Service] = {}
    unmatched: dict[str, Problem] = {}
    for path, image in manifest.images():
        if service := compose.service_for(image) if compose else None:
            services[path] = service
        elif is_placeholder(image) and image not in unmatched:
            meant = near_miss(image, placeholders)
            message = f"{quoted(image)} matches no Compose service.{did_you_mean(meant)}"
            unmatched[image] = Problem(message, remedy, source.locate(*path))
    used = {service.name: service for service in services.values()}.values()
    return MatchedImages(
        services,
        list(unmatched.values()),
        [problem for service in used for problem in service.problems],
        [problem for service in used for problem in service.unset_variables],
    )
