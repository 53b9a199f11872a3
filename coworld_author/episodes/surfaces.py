"""Decides which values an episode is searched for, and searches the files that it leaves."""

import struct
from collections.abc import Sequence

from coworld_author.episodes.scenario import Scenario
from coworld_author.episodes.stage import Stage
from coworld_author.episodes.venue import Venue
from coworld_author.evidence import episode as names
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import EpisodeRecord, Surface
from coworld_author.evidence.unpacking import unpacked_chunks
from coworld_author.evidence.watchlist import Watched, Watchlist

_DISTINCTIVE_LENGTH = 24
_LINES_PER_SEAT = 6


def watchlist_for(scenario: Scenario, venue: Venue, tokens: Sequence[str]) -> Watchlist:
    watchlist = Watchlist()
    for slot, token in enumerate(tokens):
        watchlist.add(Watched("token", f"token {slot}", token.encode(), slot))
    for name, value in (*venue.secret_env.items(), *venue.secret_uris.items()):
        # The path of a local secret file is no secret; a URL that serves one is.
        if not value.startswith("file://"):
            watchlist.add(Watched("secret", f"secret {name}", value.encode(errors="surrogateescape")))
    if scenario.seed_is_planted and scenario.seed is not None:
        for needle in (str(scenario.seed).encode(), *(struct.pack(form, scenario.seed) for form in ("<I", ">I"))):
            watchlist.add(Watched("seed", "seed", needle))
    return watchlist


def scan_artifacts(stage: Stage, record: EpisodeRecord, *, game_hosted: bool) -> None:
    watchlist, episode = stage.watchlist, Episode(stage.folder, record)
    if game_hosted:
        private = Watchlist()
        for seat in record.seats:
            for line in _distinctive_lines(episode.log(names.seat_log(seat.slot))):
                private.add(Watched("seat-output", f"seat {seat.slot}'s output", line, seat.slot))
        for name in (names.GAME_STDOUT, names.GAME_STDERR):
            private.scan(episode.log(name).encode(), "game-log")
        for frame in episode.frames(names.GLOBAL_FRAMES):
            private.scan(frame.data, "global", at=frame.at)
        _scan_files(private, episode)
        record.sightings += private.sightings
        record.watched += private.kinds
    _scan_files(watchlist, episode)
    record.sightings += watchlist.sightings
    record.watched += watchlist.kinds


def _scan_files(watchlist: Watchlist, episode: Episode) -> None:
    artifacts: dict[str, Surface] = {names.RESULTS: "results", names.REPLAY: "replay"}
    for name, surface in artifacts.items():
        if episode.size(name):
            watchlist.scan_stream(unpacked_chunks(episode.folder / name), surface)


def _distinctive_lines(log: str) -> list[bytes]:
    lines = list(dict.fromkeys(line.strip() for line in log.splitlines()))
    long_enough = [line.encode()[:200] for line in lines if len(line) >= _DISTINCTIVE_LENGTH and len(set(line)) > 8]
    return long_enough[:: max(1, len(long_enough) // _LINES_PER_SEAT)][:_LINES_PER_SEAT]
