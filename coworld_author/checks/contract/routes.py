"""What the official certifier asks for: the game's routes, a commissioner's reply, and the manifest's links."""

from collections.abc import Iterator
from functools import partial

from coworld_author.analysis.causes import game_log, log_exhibit
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.terms import Capability, Ending, Kind, Need
from coworld_author.judge.declaration import Case, Outcome, Seen, Skip, Unchecked, check, fail, warn
from coworld_author.judge.played import CERTIFYING, Episodes, why_nothing

_route_check = partial(
    check, commands=CERTIFYING, on=Episodes(Kind.SMOKE), step="smoke-episode", requires=["contract.starts"]
)


def _answer(episode: Episode, name: str, subject: str, *, needs_a_live_game: bool = True) -> Outcome:
    record = episode.record
    probe = record.probes.get(name)
    if probe and probe.ok:
        return Seen()
    # A game that was already ending is not at fault for a question that it no longer answered.
    endings = [record.game.exited_at if not record.game.stopped_by_us else None]
    if not record.seats[0].program:
        endings.append(record.ended_at)
    unanswered = probe and needs_a_live_game and probe.status is None
    too_late = probe and unanswered and any(end is not None and end < probe.at + 0.5 for end in endings)
    if probe is None or probe.ok is None or too_late:
        return Unchecked("The game ended before it could be asked; lengthen the fixture.")
    return fail(f"{subject} {probe.detail}.", episode=episode.name, exhibits=[game_log(episode)], official_refuses=True)


@_route_check(
    "contract.pages",
    "The player and live pages are served",
    why="People play and watch through /client/player and /client/global.",
    fix="Serve an HTML page with status 200 at each route. A redirect does not count.",
)
def pages(case: Case, episode: Episode) -> Iterator[Outcome]:
    yield _answer(episode, "global-page", "/client/global")
    if not case.game_hosted:
        yield _answer(episode, "player-page", "/client/player")


@_route_check(
    "contract.bad-token",
    "A wrong token is refused",
    why="The token is all that keeps one entrant out of another's seat.",
    fix="Compare the token with tokens[slot] before anything else; answer 401 or 403, or close without a message.",
    on=Episodes(Kind.SMOKE, runtime="platform-hosted"),
)
def bad_token(case: Case, episode: Episode) -> Iterator[Outcome]:
    yield _answer(episode, "bad-token", "A wrong token on /player", needs_a_live_game=False)


@_route_check(
    "contract.global-frame",
    "/global sends a frame",
    why="The live view needs a frame within 10 s, with no token.",
    fix="Accept a WebSocket at /global, and send the current state as soon as it opens.",
)
def global_frame(case: Case, episode: Episode) -> Iterator[Outcome]:
    spectator = episode.record.spectator
    played_out = episode.record.ending == Ending.FINISHED and episode.record.seats[0].program is not None
    if spectator and spectator.connected_at is not None and not spectator.received and played_out:
        yield fail("/global sent no frame in the whole episode.", episode=episode.name, official_refuses=True)
    else:
        yield _answer(episode, "global-frame", "/global")


@_route_check(
    "contract.global-ping",
    "/global answers a ping",
    why="Proxies and clients drop a WebSocket that leaves pings unanswered. The official wait is 2 s.",
    fix="Keep reading from the /global socket, so that the library can answer each ping with its payload.",
)
def global_ping(case: Case, episode: Episode) -> Iterator[Outcome]:
    spectator = episode.record.spectator
    if spectator and spectator.connected_at is None:
        yield Unchecked("/global could not be opened.")
    else:
        yield _answer(episode, "global-pong", "On /global,", needs_a_live_game=False)


def _no_commissioner(case: Case) -> Skip | None:
    manifest = case.source.manifest
    return Skip("The game has no commissioner.") if manifest and not manifest.commissioner else None


@check(
    "contract.commissioner",
    "Each commissioner answers a request to schedule rounds",
    why="A league with a commissioner schedules nothing unless that container answers on /round.",
    fix="Serve /healthz and /round on port 8080, and reply with a `schedule_rounds_response`.",
    commands=CERTIFYING,
    needs={Need.COMMISSIONER},
    step="supporting-roles",
    capabilities={Capability.IMAGES},
    unless=_no_commissioner,
)
def commissioner(case: Case) -> Iterator[Outcome]:
    run = case.run
    if run is None or not run.commissioners:
        yield why_nothing(case)
    for record in run.commissioners if run else ():
        if record.reply.ok:
            yield Seen()
        else:
            yield fail(
                f"The commissioner failed its probe: {record.reply.detail}.",
                location=case.source.locate("commissioner", record.index),
                exhibits=[log_exhibit("Commissioner log", record.log)],
                official_refuses=True,
            )


@check(
    "contract.links",
    "Source and documentation links lead somewhere",
    why="Players follow these links. A private repository answers 404 and is allowed, so this only warns.",
    fix="Correct the link, or push the commit that it names.",
    commands=CERTIFYING,
    needs={Need.LINKS},
    step="source-resolves",
)
def links(case: Case) -> Iterator[Outcome]:
    found = case.run.links if case.run else None
    if not found:
        yield Skip("Links are looked up only with --online." if found is None else "The manifest has no links.")
    for link in found or ():
        if link.status is None or link.status == 429 or link.status >= 500:
            yield Unchecked(f"{link.url} could not be looked up ({link.error or f'HTTP {link.status}'}).")
        elif link.status >= 400:
            yield warn(f"{link.url} answers {link.status}.", location=case.source.locate(*link.used_at))
        else:
            yield Seen()
