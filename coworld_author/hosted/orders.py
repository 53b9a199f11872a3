"""The Experience Requests that `--run` creates. They cost credits, so each is made once."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from coworld_author.errors import CannotJudgeError, UsageError
from coworld_author.evidence.episode_record import Observation
from coworld_author.evidence.hosted_record import Gap
from coworld_author.evidence.hosted_shapes import Identity, Priced, Release, RequestDetail
from coworld_author.evidence.output import ORDERS, write_record
from coworld_author.hosted.client import Client, route
from coworld_author.hosted.following import NO_SECOND_CHARGE
from coworld_author.manifest.model import Manifest, Variant
from coworld_author.manifest.seats import seat_bounds, seat_count
from coworld_author.profile import GameProfile
from coworld_author.scenarios.configs import ConfigEditor

MOST_EPISODES = 100

# Narrow schemas get the later ones. A change here changes the idempotency keys, and makes a rerun pay again.
_SEEDS = (582_114_907, 582_114, 5_821, 58, 1)
_POLICY = re.compile(r"[^\s:](?:.*\S)?:v\d+|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")


@dataclass(frozen=True)
class RunOptions:
    """What the user asked `--run` for."""

    policies: Sequence[str]
    episodes: int
    seed: int | None
    attempt: int

    def __post_init__(self) -> None:
        if not self.policies:
            raise UsageError("--run needs --policy NAME:vN.", "`coworld upload-policy` prints a policy's name.")
        for policy in self.policies:
            if not _POLICY.fullmatch(policy):
                raise UsageError(f"{policy!r} does not name a policy version.", "Write NAME:vN, as in baseline:v1.")
        if not 1 <= self.episodes <= MOST_EPISODES:
            raise UsageError(f"--episodes must be from 1 to {MOST_EPISODES}, not {self.episodes}.")


class Order(Observation):
    """A request's body, saved before it is sent, and then what became of it."""

    body: dict[str, Any]
    seed: int | None = None
    request_id: str | None = None
    estimated_credits: float | None = None

    @property
    def is_seeded(self) -> bool:
        return "game_config_overrides" in self.body

    def path(self, folder: Path) -> Path:
        return folder / ORDERS / f"{self.body['idempotency_key']}.json"

    def as_saved(self, folder: Path) -> "Order":
        try:
            return Order.model_validate_json(self.path(folder).read_bytes())
        except (FileNotFoundError, ValidationError):
            return self


def draw_up(
    options: RunOptions, release: Release, manifest: Manifest, variant: Variant, profile: GameProfile, who: Identity
) -> list[Order]:
    """The variant several times and, if the game takes a seed, one seed twice."""
    seats = _roster_size(manifest, variant, len(options.policies))
    policies = islice(cycle(options.policies), seats)
    common = {
        "coworld_id": release.id,
        "variant_id": variant.id,
        "roster": [{"player": {"policy_ref": policy}, "slot": slot} for slot, policy in enumerate(policies)],
        "private": True,
        "notes": f"coworld-author verify, attempt {options.attempt}",
    }
    orders = [Order(body=_keyed({**common, "num_episodes": options.episodes}, who))]
    editor, key = ConfigEditor(manifest, profile), profile.seed_key.value
    # Seeds are tried on the fixture, which unlike a variant is sure to fit the schema before it has a roster.
    fixture, seeds = manifest.certification, _SEEDS if options.seed is None else [options.seed]
    if seeded := editor.with_seed(fixture.game_config, len(fixture.players), seeds):
        body = {**common, "num_episodes": 2, "game_config_overrides": {key: seeded[key]}}
        orders.append(Order(body=_keyed(body, who), seed=profile.seed_of(seeded)))
    elif options.seed is not None:
        raise UsageError(
            f"The config schema of {release.name} does not take {key} = {options.seed}.", "Choose another --seed."
        )
    return orders


def _roster_size(manifest: Manifest, variant: Variant, policies: int) -> int:
    seats = seat_count(manifest, variant.game_config)
    if seats is None:
        fewest, most = seat_bounds(manifest)
        seats = min(most, max(fewest, policies, len(manifest.certification.players)))
    if policies > seats:
        raise UsageError(
            f"There are {policies} policies for the {seats} seats of variant {variant.id}.",
            "Give at most one --policy for each seat.",
        )
    return seats


def _keyed(body: dict[str, Any], who: Identity) -> dict[str, Any]:
    # The key follows from the body, so that even a rerun on another machine gets the same request back.
    digest = hashlib.sha256(json.dumps([who.payer, body], sort_keys=True).encode()).hexdigest()
    return {**body, "idempotency_key": f"coworld-author-{digest[:32]}"}


def plan_text(orders: Sequence[Order], release: Release, balance: float | None) -> str:
    lines = [f"Private Experience Requests for {release.name} {release.version}:"]
    for order in orders:
        body = order.body
        seed = "no fixed seed" if order.seed is None else f"seed {order.seed}"
        lines.append(f"  {body['num_episodes']} x variant {body['variant_id']}, {seed}")
    lines.append(f"  seats: {', '.join(seat['player']['policy_ref'] for seat in orders[0].body['roster'])}")
    left = "" if balance is None else f" (you have {balance:g})"
    lines.append(f"They spend your credits{left}; the platform gives no quote. One made before is reused, at no cost.")
    return "\n".join(lines)


async def place(client: Client, order: Order, folder: Path) -> Order:
    path = order.path(folder)
    path.parent.mkdir(exist_ok=True)
    write_record(path, order)
    reply = await client.post(route("v2", "experience-requests"), order.body)
    created = reply.read(RequestDetail)
    if isinstance(created, Gap):
        raise _not_created(order, created)
    price = reply.read(Priced)
    credits = None if isinstance(price, Gap) else price.cost_preview.estimated_cost_credits
    placed = order.model_copy(update={"request_id": created.id, "estimated_credits": credits})
    write_record(path, placed)
    return placed


def _not_created(order: Order, gap: Gap) -> Exception:
    if gap.status in (400, 404, 409, 422):
        return UsageError(
            f"The platform refused the request{' with a fixed seed' if order.is_seeded else ''}: {gap.detail}.",
            # That one is sent second, with a roster that has just been accepted.
            "Give a --seed that the variant takes; the request that was accepted is not paid for again."
            if order.is_seeded
            else "Each --policy must be uploaded, be yours to select, and suit the game's player runtime.",
        )
    if gap.status in (402, 403):
        remedy = "Wait for your credits to refill, then run this again." if gap.status == 402 else None
        return CannotJudgeError(f"The platform refused the request: {gap.detail}.", remedy)
    return CannotJudgeError(
        f"It is not known whether the request was created: {gap.detail}.",
        NO_SECOND_CHARGE,
    )
