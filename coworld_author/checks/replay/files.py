"""The replay file, and what is there to show it: the game in replay mode, or a viewer bundle."""

from collections.abc import Iterator
from functools import partial

from coworld_author.analysis.causes import log_exhibit
from coworld_author.analysis.network import tells_of_no_route
from coworld_author.analysis.replays import encoding_fault
from coworld_author.evidence.browser import visit_of
from coworld_author.evidence.episode import REPLAY, Episode, replay_server_log
from coworld_author.evidence.hosted_record import hosted_side
from coworld_author.evidence.terms import Capability, Ending, Kind, Need
from coworld_author.judge import played
from coworld_author.judge.declaration import NO_RELAY, Blocked, Case, Outcome, Seen, Skip, Unchecked, check, fail, warn
from coworld_author.manifest.package_files import viewer_fault
from coworld_author.report.record import Finding

_file_check = partial(check, commands=(*played.PLAYING, "verify"), on=played.EveryEpisode(Kind.SMOKE))


@_file_check(
    "replay.present",
    "The replay is a file with something in it",
    why="The official check accepts a replay of zero bytes, which no viewer can show.",
    fix="Write the replay's bytes to a temporary file, then rename it to COGAME_SAVE_REPLAY_URI.",
    step="replay-present",
)
def present(case: Case, episode: Episode) -> Iterator[Outcome]:
    file = episode.record.files.get(REPLAY)
    if episode.record.ending != Ending.FINISHED:
        return
    if file is None:
        gap = hosted_side(episode).gaps.get(REPLAY) if episode.record.origin == "hosted" else None
        if gap and gap.kind == "absent":
            yield fail("An episode completed with no replay.", episode=episode.name)
        elif gap:
            yield Unchecked(f"A replay could not be had: {gap.cause}.")
    elif file.problem:
        message = f"The replay is {file.problem}, not a regular file."
        yield fail(message, episode=episode.name, official_refuses=played.is_smoke(episode))
    else:
        yield Seen() if file.size else fail("The replay is empty.", episode=episode.name)


@_file_check(
    "replay.intact",
    "The replay's encoding is whole",
    why="A gzip stream that was never closed, or text cut in the middle of a character, breaks the viewer only later.",
    fix="Close the compressor before the rename, and shorten text by characters, never by bytes.",
)
def intact(case: Case, episode: Episode) -> Iterator[Outcome]:
    if episode.record.ending == Ending.FINISHED and episode.size(REPLAY):
        fault = encoding_fault(episode)
        if fault is None:
            yield Seen()
        elif _viewer_plays_despite_damage(case):
            # The format is the game's own, so what looks like damage may be part of it.
            message = f"The replay looks damaged: {fault}. The viewer played one that looks damaged, though."
            yield warn(message, episode=episode.name)
        else:
            yield fail(f"The replay is damaged: {fault}.", episode=episode.name)


def _viewer_plays_despite_damage(case: Case) -> bool:
    for episode in played.episodes_of(case)[0]:
        visit = visit_of(episode, "replay")
        if visit and visit.advanced and not visit.broken and episode.size(REPLAY) and encoding_fault(episode):
            return True
    return False


def _in_replay_mode(case: Case, episode: Episode, source: str) -> Outcome:
    probe = episode.record.probes.get(f"replay-{source}")
    if case.source.manifest and case.source.manifest.game.replay_viewer:
        return Skip("The game has a static replay viewer.")
    if probe is None:
        finished = episode.record.ending == Ending.FINISHED
        return (
            Unchecked("There was no replay that the game could load.") if finished else played.did_not_finish(episode)
        )
    if probe.ok:
        return Seen()
    from_file = episode.record.probes.get("replay-file")
    if source == "http" and from_file and not from_file.ok:
        return Blocked("replay.serves")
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
    commands=played.CERTIFYING,
    on=played.Episodes(Kind.SMOKE),
    needs={Need.REPLAY_FILE},
    step="replay-loadable",
)
def serves(case: Case, episode: Episode) -> Iterator[Outcome]:
    yield _in_replay_mode(case, episode, "file")


@check(
    "replay.serves-url",
    "The game loads its replay from a URL",
    why="The official check gives replay mode a file; the platform gives it an HTTPS URL.",
    fix="Accept http:// and https:// in COGAME_LOAD_REPLAY_URI, as well as file://.",
    on=played.Episodes(Kind.SMOKE),
    needs={Need.REPLAY_FILE, Need.REPLAY_HTTP},
    capabilities={Capability.RELAY},
)
def serves_url(case: Case, episode: Episode) -> Iterator[Outcome]:
    outcome = _in_replay_mode(case, episode, "http")
    seats = (seat for other in played.episodes_of(case)[0] for seat in other.record.seats)
    reaches_us = any(seat.program and seat.traffic and seat.traffic.reached for seat in seats)
    firewalled = not reaches_us and tells_of_no_route(episode.log(replay_server_log("http")))
    yield NO_RELAY if firewalled and isinstance(outcome, Finding) else outcome


@check(
    "replay.bundle",
    "The built viewer bundle has a page",
    why="The official check only looks for the folder, so an index.html of zero bytes passes it.",
    fix="Make tools/build_replay_viewer.sh write index.html and its assets into the folder that it is given.",
    commands=played.CERTIFYING,
    needs={Need.BUILD},
    step="replay-loadable",
)
def bundle(case: Case) -> Iterator[Outcome]:
    manifest = case.source.manifest
    if manifest and manifest.game.replay_viewer is None:
        yield Skip("The game has no static replay viewer.")
    elif case.built is None:
        yield played.why_nothing(case)
    elif (facts := case.built.viewer_bundle) is None:
        yield Unchecked("The viewer bundle is not beside this manifest; certify the project that built it.")
    elif viewer_fault(facts):
        yield Blocked("manifest.viewer-bundle")
    elif facts.index_size == 0:
        yield fail("The viewer's index.html is empty.", location=case.source.locate("game", "replay_viewer", "bundle"))
    else:
        yield Seen()
