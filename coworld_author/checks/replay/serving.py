"""The game as its own replay server."""

from collections.abc import Iterator

from coworld_author.checks.case import Case
from coworld_author.checks.causes import log_exhibit
from coworld_author.checks.declaration import Outcome, Seen, Skip, Unchecked, check, fail
from coworld_author.checks.played import CERTIFYING, REHEARSING, did_not_finish, in_each
from coworld_author.evidence.episode import Episode, replay_server_log


def replay_mode_outcome(case: Case, episode: Episode, source: str) -> Outcome:
    probe = episode.record.probes.get(f"replay-{source}")
    if case.source.manifest and case.source.manifest.game.replay_viewer:
        return Skip("The game has a static replay viewer.")
    if probe is None:
        finished = episode.record.ending == "finished"
        return Unchecked("There was no replay that the game could load.") if finished else did_not_finish(episode)
    if probe.ok:
        return Seen()
    return fail(
        f"Given its replay {'as an HTTP URL' if source == 'http' else 'as a file'}, the game failed: {probe.detail}.",
        episode=episode.name,
        exhibits=[log_exhibit("Log in replay mode", episode.log(replay_server_log(source)))],
        official_refuses=source == "file",
    )


@check(
    "replay.serves",
    "The game serves its own replay",
    why="With no static viewer, the platform starts the game's image again with COGAME_LOAD_REPLAY_URI.",
    fix="When COGAME_LOAD_REPLAY_URI is set, serve /healthz and /client/replay, and send a frame on /replay.",
    commands=CERTIFYING,
    needs=("smoke", "replay-file"),
    step="replay-loadable",
)
@in_each("smoke")
def serves(case: Case, episode: Episode) -> Iterator[Outcome]:
    yield replay_mode_outcome(case, episode, "file")


@check(
    "replay.serves-url",
    "The game loads its replay from a URL",
    why="The official check gives replay mode a file; the platform gives it an HTTPS URL.",
    fix="Accept http:// and https:// in COGAME_LOAD_REPLAY_URI, as well as file://.",
    commands=REHEARSING,
    needs=("smoke", "replay-file", "replay-http"),
)
@in_each("smoke")
def serves_url(case: Case, episode: Episode) -> Iterator[Outcome]:
    yield replay_mode_outcome(case, episode, "http")
