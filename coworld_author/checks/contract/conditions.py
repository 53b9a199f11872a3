"""The parts of the contract that only hosted conditions test."""

from collections.abc import Iterator
from functools import partial

from coworld_author.analysis.causes import (
    crash_remedy,
    ending_exhibits,
    game_log,
    player_remedy,
    seat_log,
    size_text,
    who,
)
from coworld_author.analysis.model_fines import is_not_to_blame
from coworld_author.analysis.model_harm import blamed_slot, dead_seat, harm_of, is_inconclusive
from coworld_author.analysis.model_trials import Trial
from coworld_author.checks.contract.lifecycle import never_started
from coworld_author.evidence.episode import REPLAY, RESULTS, Episode
from coworld_author.evidence.model_faults import faults_record
from coworld_author.evidence.terms import Capability, Ending, Kind
from coworld_author.judge.declaration import NO_RELAY, Blocked, Case, Outcome, Seen, Skip, Unchecked, check, fail, warn
from coworld_author.judge.played import (
    Episodes,
    EveryEpisode,
    baselines_crash,
    did_not_finish,
    episodes_of,
    first_of,
    is_ordinary,
)
from coworld_author.judge.wording import sentences
from coworld_author.report.record import Exhibit

_WRITING_SECONDS = 0.25
_DEFAULT_FRAME_LIMIT = 2**20
_KILLED = 137
_FALL_BACK = "Bound the retries, then go on with a scripted fallback and log that it was used."
_ordinary_play_check = partial(check, commands=("certify", "run"), on=EveryEpisode(Kind.ORDINARY))


@check(
    "contract.player-ping",
    "/player answers a ping",
    why="Common clients ping every 20 s and hang up after 20 s more, so a fixture that is short enough hides this.",
    fix="Keep reading from each player's socket at all times, and answer a ping with its payload.",
    on=Episodes(Kind.SILENT, runtime="platform-hosted"),
    requires=["contract.starts"],
)
def player_ping(case: Case, episode: Episode) -> Iterator[Outcome]:
    probe = episode.record.probes.get("player-pong")
    if probe is None or probe.ok is None:
        yield Unchecked("The seat's socket was not open for long enough to be pinged; lengthen the fixture.")
    elif probe.ok:
        yield Seen()
    else:
        yield fail(f"On /player, {probe.detail}.", episode=episode.name, slot=episode.record.seats[-1].slot)


@check(
    "contract.valid-token",
    "A valid token is let in as soon as the game is healthy",
    why="A player may connect the moment that /healthz answers 200, and most do not try twice.",
    fix="Answer /healthz with 200 only once the tokens are loaded and /player accepts them.",
    on=Episodes(Kind.EARLY, beside=[Kind.ORDINARY], runtime="platform-hosted"),
    requires=["contract.starts"],
)
def valid_token(case: Case, episode: Episode) -> Iterator[Outcome]:
    ordinary = first_of(case, Kind.ORDINARY)
    seats = ordinary.record.seats if ordinary and not ordinary.record.missed_the_window else []
    first, later = (episode.record.probes.get(name) for name in ("valid-token", "valid-token-later"))
    kept_out = next((seat for seat in seats if seat.was_kept_out), None)
    if first and later and later.ok:
        message = (
            f"When /healthz first answered 200, /player refused a valid token ({first.detail}). Later it let it in."
        )
        yield fail(message, episode=episode.name, slot=0, exhibits=[game_log(episode)])
    elif ordinary and kept_out and kept_out.traffic:
        yield fail(
            f"{who(kept_out)} came with its valid token and got HTTP {kept_out.traffic.refused_with}.",
            "Let in each slot from 0 to the last whose token equals tokens[slot].",
            episode=ordinary.name,
            slot=kept_out.slot,
            exhibits=[game_log(ordinary), seat_log(ordinary, kept_out.slot)],
        )
    elif first is None or first.ok is None:
        yield Unchecked("The game did not answer on /player.")
    elif first.ok:
        yield Seen()
    elif any(seat.traffic and seat.traffic.received for seat in seats[:1]):
        yield Unchecked(f"The game let its baseline in, but not a bare client with a valid token ({first.detail}).")
    elif ordinary and seats and seats[0].traffic and seats[0].traffic.reached:
        message = f"/player refused a valid token ({first.detail}), and sent the baseline nothing either."
        yield fail(message, episode=episode.name, slot=0, exhibits=[game_log(episode)])
    else:
        yield Unchecked(f"/player refused a valid token ({first.detail}), and no baseline was seen to fare better.")


@_ordinary_play_check(
    "contract.whole-files",
    "The results and the replay are whole when they appear",
    why="The platform takes both files as soon as both exist, however much of them has been written.",
    fix="Write each file under another name in the same folder, then rename it.",
)
def whole_files(case: Case, episode: Episode) -> Iterator[Outcome]:
    if episode.record.ending != Ending.FINISHED:
        return
    files = episode.record.files
    both_at = max(files[name].appeared_at or 0 for name in (RESULTS, REPLAY))
    for name, label in ((RESULTS, "results were"), (REPLAY, "replay was")):
        file = files[name]
        if (file.incomplete_at or 0) - both_at > _WRITING_SECONDS:
            yield fail(f"The {label} still being written 250 ms after both files existed.", episode=episode.name)
        elif name == RESULTS and (file.incomplete_at or 0) - (file.appeared_at or 0) > _WRITING_SECONDS:
            yield warn("The results were still being written 250 ms after they appeared.", episode=episode.name)
        else:
            yield Seen()  # A replay may grow all through the game, as long as the results come last.


@check(
    "contract.global-lobby",
    "/global sends a frame before the players join",
    why="Hosted players can take minutes to start, and until then the live view is blank.",
    fix="Send the current state, even an empty lobby, as soon as a viewer connects.",
    on=Episodes(Kind.DOORS, runtime="platform-hosted"),
)
def global_lobby(case: Case, episode: Episode) -> Iterator[Outcome]:
    probe, smoke = episode.record.probes.get("global-lobby"), first_of(case, Kind.SMOKE)
    if probe is None or probe.ok is None:
        yield Unchecked("/global could not be watched with no player seated.")
    elif probe.ok:
        yield Seen()
    elif smoke and smoke.record.spectator and not smoke.record.spectator.received:
        yield Blocked("contract.global-frame")
    else:
        yield warn("With no player seated, /global sent no frame.", episode=episode.name)


@_ordinary_play_check(
    "contract.frame-size",
    "No frame is larger than 1 MiB",
    why="Common WebSocket clients close the connection at a larger frame unless they are told otherwise.",
    fix="Split or shrink the message. If it must be this large, say so in the protocol's documentation.",
)
def frame_size(case: Case, episode: Episode) -> Iterator[Outcome]:
    record = episode.record
    if not is_ordinary(episode) and Kind.VARIANT not in record.kinds:
        return
    for route, sockets in (("/global", [record.spectator]), ("/player", [seat.traffic for seat in record.seats])):
        largest = max((traffic.largest_frame for traffic in sockets if traffic), default=0)
        if largest > _DEFAULT_FRAME_LIMIT:
            size = Exhibit(label="The largest frame", text=size_text(largest))
            yield warn(f"{route} sent a frame past 1 MiB.", episode=episode.name, exhibits=[size])
        elif largest:
            yield Seen()


@check(
    "contract.sigterm",
    "The game stops on SIGTERM",
    why="The platform ends a game with SIGTERM. A container's first process ignores it unless it has a handler.",
    fix="Handle SIGTERM and exit. If a shell script starts the game, use `exec`.",
    on=Episodes(Kind.DOORS),
)
def sigterm(case: Case, episode: Episode) -> Iterator[Outcome]:
    game = episode.record.game
    if game.ignored_sigterm_for and game.exit_code not in (None, _KILLED):
        yield Unchecked("The game exited by itself after SIGTERM, but this machine was slow to see it; lower --jobs.")
    elif game.ignored_sigterm_for:
        yield warn(f"The game was still running {game.ignored_sigterm_for:g} s after SIGTERM.", episode=episode.name)
    elif not game.obeyed_sigterm:
        yield Blocked("contract.starts") if never_started(episode) else Skip("The game exits by itself.")
    elif game.exit_code == 143:
        yield case.lacks(Capability.FIRST_PROCESS) or Seen()
    else:
        yield Seen()


@check(
    "contract.model-outage",
    "The episode ends when the model is throttled",
    why="The hosted model route answers 429 under load, to the game and to its players.",
    fix=_FALL_BACK,
    on=Episodes(Kind.OUTAGE),
    capabilities={Capability.RELAY},
)
def model_outage(case: Case, episode: Episode) -> Iterator[Outcome]:
    record, calls = episode.record, episode.record.model_calls
    if calls is None:
        yield NO_RELAY
    elif not calls:
        yield Skip("Nothing called the model.") if record.ending == Ending.FINISHED else did_not_finish(episode)
    else:
        callers = ", ".join(f"{'the game' if name == 'game' else name} ({count})" for name, count in calls.items())
        yield _after_an_outage(case, episode, callers)


def _after_an_outage(case: Case, episode: Episode, callers: str) -> Outcome:
    ending, faults = episode.record.ending, faults_record(episode)
    harm, slot, seat = harm_of(episode, case.manifest, case.profile), blamed_slot(episode), dead_seat(episode)
    if is_inconclusive(episode):
        return Seen(f"The game declared the episode inconclusive, as the platform allows. Calls: {callers}.")
    if faults and slot is not None and is_not_to_blame(Trial(episode, faults, harm), slot):
        return Blocked("model.blame")
    if harm is None or (faults is None and ending == Ending.FINISHED):
        return Seen(f"Calls to the model: {callers}.") if ending == Ending.FINISHED else did_not_finish(episode)
    sound = episodes_of(case, Kind.SMOKE, Kind.ORDINARY, Kind.MODEL_OFFERED)[0]
    usual = (harm_of(each, case.manifest, case.profile) for each in sound)
    if (seat and baselines_crash(case)) or any(other and other.cause == harm.cause for other in usual):
        return Unchecked(f"With no outage too, {harm.clause}.")
    finding = fail(
        f"When every call to the model got 429, {harm.clause}. Calls: {callers}.",
        sentences(player_remedy(episode, seat) if seat else crash_remedy(episode), _FALL_BACK),
        episode=episode.name,
        exhibits=[seat_log(episode, seat.slot)] if seat else ending_exhibits(episode),
    )
    # Hosted, such a player has no model until someone uploads it with --use-llm.
    return finding.as_warning() if seat and seat.model_enabled is False else finding
