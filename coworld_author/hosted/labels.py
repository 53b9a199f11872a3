"""Tells the shared checks what each hosted episode was: its request, its variant, and who chose its seed."""

import re
from collections.abc import Sequence
from typing import Any

from coworld_author.evidence import episode as names
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.folder import Evidence, Unplayed
from coworld_author.evidence.hosted_record import HOSTED_EPISODE, HostedRecord, RequestRecord, hosted_side
from coworld_author.evidence.hosted_shapes import RequestDetail
from coworld_author.evidence.output import write_record
from coworld_author.evidence.terms import Kind
from coworld_author.evidence.unpacking import unpacked_chunks
from coworld_author.manifest.model import Manifest
from coworld_author.profile import GameProfile

_ECHO_WINDOW = 1 << 16
_PLATFORM_KEY = "seed"


def label_episodes(evidence: Evidence, hosted: HostedRecord, manifest: Manifest | None, profile: GameProfile) -> None:
    """Also puts the episodes in the platform's order, and notes the kinds that there are none of."""
    on_disk = {episode.name: episode for episode in evidence.attempts}
    evidence.attempts = []
    has_seed = profile.has_seed.value
    configs = {variant.id: variant.game_config for variant in manifest.variants} if manifest else {}
    for request in hosted.requests:
        episodes = [on_disk.pop(name) for name in request.episodes if name in on_disk]
        detail = request.detail.read(RequestDetail)
        variant = (detail.variant_id if isinstance(detail, RequestDetail) else None) or next(iter(configs), None)
        _choose_seeds(request, episodes, configs.get(variant or "") if has_seed else None, profile.seed_key.value)
        for episode in episodes:
            record, side = episode.record, hosted_side(episode)
            fixed = side.seed_source == "request"
            record.request, record.variant, side.viewer = request.id, variant, None
            record.kinds = [] if request.seeded else [Kind.ORDINARY]
            # A request judged alone may or may not have fixed its seed, and says nothing of the game's seeding.
            if not hosted.request_only and (fixed or has_seed):
                record.kinds.append(Kind.SEEDED if fixed else Kind.UNSEEDED)
            record.purpose = f"Hosted episode of {request.id}" + (", with a fixed seed" if fixed else "")
            write_record(episode.folder / HOSTED_EPISODE, side)
            write_record(episode.folder / names.RECORD, record)
        evidence.attempts += episodes
    if not hosted.request_only:
        evidence.run.unplayed += _not_requested(hosted, has_seed)


def _choose_seeds(
    request: RequestRecord, episodes: Sequence[Episode], variant: dict[str, Any] | None, key: str
) -> None:
    echoes = [_echoed_seed(episode, key) for episode in episodes]
    played = {echo for echo in echoes if echo is not None}
    fixed = request.seed if request.seed is not None else _overridden_seed(episodes, variant, key, played)
    for episode, echo in zip(episodes, echoes, strict=True):
        side, config = hosted_side(episode), episode.config or variant or {}
        if request.seeded or fixed is not None:
            side.seed_source = "request"
            # What was asked for stands, unless the episodes' own files show that they did not share a seed.
            told = echo if echo is not None else min(played, default=None)
            episode.record.seed = told if fixed is None or len(played) > 1 else fixed
        else:
            # At dispatch the platform overwrites an integer `seed`, and nothing else.
            chosen = key == _PLATFORM_KEY and type(config.get(key)) is int
            side.seed_source = "platform" if chosen else "game"
            row_seed = side.row.value.get("seed")
            episode.record.seed = None if not chosen else row_seed if echo is None and type(row_seed) is int else echo


def _overridden_seed(
    episodes: Sequence[Episode], variant: dict[str, Any] | None, key: str, played: set[int]
) -> int | None:
    """A row's config usually keeps a placeholder, so it counts only if it cannot be one and no file gainsays it."""
    seeds = [episode.config.get(key) for episode in episodes]
    if variant is None or not seeds or type(seeds[0]) is not int or seeds[0] in (variant.get(key), 0, -1):
        return None
    return seeds[0] if seeds.count(seeds[0]) == len(seeds) and played <= {seeds[0]} else None


def _echoed_seed(episode: Episode, key: str) -> int | None:
    pattern = re.compile(rb'"%b"\s*:\s*"?(-?\d{1,19})(?![\d.\w])' % re.escape(key.encode()))
    for name in (names.RESULTS, names.REPLAY):
        start = next(unpacked_chunks(episode.folder / name), b"") if episode.size(name) else b""
        if match := pattern.search(start, 0, _ECHO_WINDOW):
            return int(match[1])
    return None


def _not_requested(hosted: HostedRecord, has_seed: bool) -> list[Unplayed]:
    missing = []
    none_at_all = (
        "" if hosted.requests else "No Experience Request was given: add --request XREQ, or --run --policy NAME:vN."
    )
    if all(request.seeded for request in hosted.requests):
        reason = none_at_all or "Every request fixed its seed: add --request XREQ for one that does not."
        kinds = [Kind.ORDINARY, Kind.UNSEEDED] if has_seed else [Kind.ORDINARY]
        missing.append(Unplayed(name="ordinary", kinds=kinds, reason=reason))
    if not has_seed:
        reason = "The game takes no seed."
        missing.append(Unplayed(name="seeded", kinds=[Kind.SEEDED, Kind.UNSEEDED], reason=reason, applies=False))
    elif not any(request.seeded for request in hosted.requests):
        reason = none_at_all or "No request fixed its seed: add --seeded-request XREQ, or --run --policy NAME:vN."
        missing.append(Unplayed(name="seeded", kinds=[Kind.SEEDED], reason=reason))
    return missing
