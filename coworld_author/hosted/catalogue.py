"""Reads what the platform already has: a game's versions, images, secrets, policies and league submissions."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypeVar

from coworld_author.errors import CannotJudgeError
from coworld_author.evidence.hosted_record import Gap, Reply
from coworld_author.evidence.hosted_shapes import ListedImage, ListedPolicy, ListedSecret, Release, Submission
from coworld_author.hosted.client import Client, route
from coworld_author.manifest.model import name_key

_T = TypeVar("_T")
_NOT_STORED = ("pending", "uploading", "failed")


@dataclass(frozen=True)
class Login:
    server: str
    token: str = field(repr=False)

    async def ask(self, question: Callable[[Client], Awaitable[_T]]) -> _T:
        async with Client(self.server, self.token) as client:
            return await question(client)


def required(what: str, reply: Reply, shape: type[_T]) -> _T:
    """A list that cannot be read is never taken for an empty one, or something would be uploaded twice."""
    if isinstance(read := reply.read(shape), Gap):
        remedy = "Run the same command again later." if read.is_passing else None
        raise CannotJudgeError(f"{what} could not be read: {read.detail}.", remedy)
    return read


async def versions_of(client: Client, name: str) -> list[Release]:
    reply = await client.get_all(route("v2", "coworlds", "summaries"), {"limit": 200})
    listed = required("The platform's list of Coworlds", reply, list[Release])
    return [release for release in listed if name_key(release.name) == name_key(name)]


async def stored_images(client: Client) -> set[str]:
    """The Docker ids of the images that need no push."""
    reply = await client.get_all(route("v2", "container_images"), {"limit": 200})
    images = required("The list of your images", reply, list[ListedImage])
    return {image.client_hash for image in images if image.client_hash and image.status not in _NOT_STORED}


async def secret_names(client: Client, coworld: str) -> set[str] | Gap:
    """Only a game's owner may list them."""
    secrets = (await client.get(route("v2", "coworlds", "secrets", coworld))).read(list[ListedSecret])
    return secrets if isinstance(secrets, Gap) else {secret.secret_name for secret in secrets}


async def policy_versions(client: Client, name: str) -> list[ListedPolicy]:
    reply = await client.get_all("/stats/policy-versions", {"mine": "true", "name_exact": name, "limit": 100})
    listed = required(f"The versions of the policy {name}", reply, list[ListedPolicy])
    return sorted((policy for policy in listed if policy.name == name), key=lambda policy: policy.version)


async def submission_of(client: Client, league_id: str, policy_id: str) -> Submission | None:
    query = {"mine": "true", "league_id": league_id, "policy_version_id": policy_id}
    reply = await client.get_all(route("v2", "league-submissions"), query)
    listed = required("Your league submissions", reply, list[Submission])
    return next((each for each in listed if (each.league.id, each.policy_version.id) == (league_id, policy_id)), None)
