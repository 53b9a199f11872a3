"""Collects what the platform says of the caller, the release and its league."""

import json

from coworld_author.errors import CannotJudgeError, UsageError
from coworld_author.evidence.hosted_record import Gap, HostedRecord, LeagueRecord, Reply
from coworld_author.evidence.hosted_shapes import Identified, Identity
from coworld_author.hosted.client import Client, route
from coworld_author.hosted.credentials import LOG_IN


async def identify(client: Client, hosted: HostedRecord) -> None:
    hosted.identity = await client.get("/whoami")
    who = hosted.identity.read(Identity)
    if isinstance(who, Gap) and hosted.identity.gap:
        remedy = "Try again later." if who.is_passing else "Check --server: Softmax's ends in /api."
        raise CannotJudgeError(f"No Observatory API answers at {client.server}: {who.detail}.", remedy)
    if isinstance(who, Identity) and who.is_anonymous:
        raise CannotJudgeError(f"{client.server} does not recognise the token.", LOG_IN)


async def fetch_release(client: Client, hosted: HostedRecord) -> bytes | None:
    """Fill in the release, and return its manifest."""
    hosted.release = reply = await client.get(route("v2", "coworlds", hosted.coworld_id))
    if reply.gap and not hosted.request_only:
        raise not_found(hosted.coworld_id, reply.gap, "`coworld list` shows your releases and their ids.")
    manifest = reply.value.pop("manifest", None) if isinstance(reply.value, dict) else None
    return None if manifest is None else json.dumps(manifest, indent=2, ensure_ascii=False).encode() + b"\n"


def not_found(name: str, gap: Gap, remedy: str) -> Exception:
    if gap.status in (404, 422):
        return UsageError(f"There is no {name}, or it is hidden from you: {gap.detail}.", remedy)
    return CannotJudgeError(f"{name} could not be read: {gap.detail}.", "Try again later." if gap.is_passing else None)


async def fetch_league(client: Client, league_id: str) -> LeagueRecord:
    base = route("v2", "leagues", league_id)
    league = await client.get(base)
    if league.gap and not league.gap.is_passing:
        league = await _from_the_list(client, league_id) or league
    if league.gap and league.gap.status in (404, 422):
        raise not_found(league_id, league.gap, "`coworld leagues` shows the leagues and their ids.")
    return LeagueRecord(id=league_id, league=league, owner_status=await client.get(f"{base}/owner-status"))


async def _from_the_list(client: Client, league_id: str) -> Reply | None:
    listing = await client.get_all(route("v2", "leagues"))
    if isinstance(leagues := listing.read(list[Identified]), Gap):
        return listing if leagues.is_passing else None
    ids = [league.id for league in leagues]
    return Reply(value=listing.value[ids.index(league_id)]) if league_id in ids else None
