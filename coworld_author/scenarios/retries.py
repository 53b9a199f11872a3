"""Which episodes to play again before a game is blamed. Each rule is a pure function of the evidence so far."""

from dataclasses import replace

from coworld_author.analysis.causes import declared_slot
from coworld_author.analysis.network import chose_to_stay_away, found_no_route
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import OFFICIAL_WAIT_SECONDS, EpisodeRecord
from coworld_author.evidence.terms import Capability, Ending, Kind, Role
from coworld_author.harness.experiment import Retry, SoFar
from coworld_author.harness.probes import TIMED_OUT
from coworld_author.scenarios.configs import ConfigEditor
from coworld_author.scenarios.determinism import with_the_same_actions
from coworld_author.scenarios.maker import ROOMY_WINDOW_SECONDS
from coworld_author.scenarios.seeds import for_more_seeds

_WIDER = 3
_TIMED_SMOKE_PROBES = {"global-frame", "global-pong"}
_TIMED_PROBES = {"global-lobby", "player-pong", "crossed-token", "slot-out-of-range", "negative-slot"}


def next_retry(so_far: SoFar) -> Retry | None:
    """Each retry takes away its own cause, so asking again and again comes to an end."""
    rules = (
        for_a_firewall,
        for_memory,
        for_shortened_waits,
        for_an_absentee,
        for_slow_players,
        for_load,
        for_a_late_crash,
        with_the_same_actions,
        for_more_seeds,
    )
    return next(filter(None, (rule(so_far) for rule in rules)), None)


def for_a_firewall(so_far: SoFar) -> Retry | None:
    """A firewall may keep programs from reaching us. Only an episode that finishes without the relay shows that."""
    possible = so_far.capabilities >= {Capability.RELAY, Capability.OWN_NETWORK} and not so_far.relay_reached
    if not possible:
        return None
    sent_to_us = list(filter(_was_sent_to_us, so_far.episodes))
    controls = [episode for episode in so_far.attempts if not episode.record.relayed]
    if all(map(_has_another_cause, sent_to_us)):
        return None
    if any(episode.record.ending == Ending.FINISHED for episode in controls):
        scenarios = tuple(so_far.scenarios[episode.name] for episode in sent_to_us)
        message = "Containers cannot reach the relay on this machine; playing without it"
        return Retry(scenarios, message, side_by_side=True, without=Capability.RELAY)
    if controls or not all(map(_found_no_route, sent_to_us)) or not so_far.fits(sent_to_us[0]):
        return None
    first = so_far.scenarios[sent_to_us[0].name]
    direct = replace(first, rules=replace(first.rules, relayed=False))
    return Retry((direct,), "No player reached the relay on this machine; trying without it", is_control=True)


def _was_sent_to_us(episode: Episode) -> bool:
    return any(seat.traffic and seat.program for seat in episode.record.seats)


def _has_another_cause(episode: Episode) -> bool:
    """Its players never set out for us, or were calling an outside host."""
    record = episode.record
    started = [(seat, seat.program) for seat in record.seats if seat.program]
    called_out = any(call.slot is not None for call in record.outside_calls)
    return called_out or all(program.exit_code == 0 and chose_to_stay_away(episode, seat) for seat, program in started)


def _found_no_route(episode: Episode) -> bool:
    seats = episode.record.seats
    still_trying = any(seat.program and seat.program.stopped_by_us for seat in seats)
    return (still_trying and episode.record.ending == Ending.STALLED) or any(found_no_route(episode, s) for s in seats)


def for_shortened_waits(so_far: SoFar) -> Retry | None:
    """A game may refuse waits that its schema allows, and a baseline may need the time that we took from it."""
    for episode in so_far.episodes:
        record, scenario = episode.record, so_far.scenarios[episode.name]
        blamed = declared_slot(episode) if record.ending == Ending.DECLARED_FAILURE else None
        blames_a_baseline = any(seat.slot == blamed and seat.role == Role.BASELINE for seat in record.seats)
        refused = record.ending == Ending.GAME_EXITED and not record.most_received
        if scenario.unshortened is not None and (refused or blames_a_baseline) and so_far.fits(episode):
            whole = replace(scenario, config=scenario.unshortened, unshortened=None)
            return Retry((whole,), f"Playing {episode.name} again, with its waits as they were written")
    return None


def for_an_absentee(so_far: SoFar) -> Retry | None:
    """Only the relay can show whether the game hangs, or waits for a player that left without ever coming."""
    for episode in so_far.episodes if Capability.RELAY in so_far.capabilities else ():
        record, scenario = episode.record, so_far.scenarios[episode.name]
        left = any(seat.has_left and seat.program and not seat.program.crashed for seat in record.seats)
        stopped = record.ending == Ending.STALLED or (record.ending == Ending.PLAYER_CRASHED and not _any_crash(record))
        if left and stopped and scenario.rules.official and not scenario.rules.relayed and so_far.time_left > 0:
            relayed = replace(scenario, rules=replace(scenario.rules, relayed=True))
            return Retry((relayed,), f"Playing {episode.name} again, to see which players connect")
    return None


def _any_crash(record: EpisodeRecord) -> bool:
    return any(seat.program and seat.program.crashed for seat in record.seats)


def for_memory(so_far: SoFar) -> Retry | None:
    """The official runner's ceiling is not hosted's, so an episode that hit it is also played without it."""
    for episode in so_far.episodes:
        record, scenario = episode.record, so_far.scenarios[episode.name]
        programs = [record.game, *(seat.program for seat in record.seats if seat.program)]
        killed = any(program.out_of_memory and not program.memory_limit_declared for program in programs)
        if killed and record.official_limits and so_far.fits(episode):
            roomy = replace(scenario, rules=replace(scenario.rules, official_limits=False))
            return Retry((roomy,), f"Playing {episode.name} again, with more memory")
    return None


def for_slow_players(so_far: SoFar) -> Retry | None:
    """We shorten the join window to save time. Other work on this machine may then make the players miss it."""
    for episode in so_far.episodes:
        record, scenario = episode.record, so_far.scenarios[episode.name]
        if not (so_far.manifest and record.join_window and _missed_the_window(record) and so_far.fits(episode)):
            continue
        wanted = min(_WIDER * record.join_window, ROOMY_WINDOW_SECONDS)
        editor, size = ConfigEditor(so_far.manifest, so_far.profile), len(scenario.seats)
        config = editor.with_window(dict(scenario.config), size, wanted)
        if (so_far.profile.join_seconds(config) or 0) > record.join_window and wanted < so_far.time_left:
            unshortened = scenario.unshortened and editor.with_window(dict(scenario.unshortened), size, wanted)
            wider = replace(scenario, config=config, unshortened=unshortened)
            return Retry((wider,), f"Playing {episode.name} again, with more time for its players to join")
    return None


def _missed_the_window(record: EpisodeRecord) -> bool:
    return record.missed_the_window and record.ending not in (Ending.OUT_OF_TIME, Ending.PLAYER_CRASHED)


def for_load(so_far: SoFar) -> Retry | None:
    """Load must not decide a verdict: an episode that timed out beside others is played again alone."""
    # Once one stall has come with the machine to itself, load does not explain the others.
    confirmed = any(e.record.ending == Ending.STALLED and not _had_company(e.record) for e in so_far.episodes)
    for episode in so_far.episodes:
        record, scenario = episode.record, so_far.scenarios[episode.name]
        stalled = record.ending == Ending.STALLED
        if Kind.CONTROL in record.kinds:
            continue  # Nothing is blamed for how it ends.
        if _had_company(record) and _timed_out(record) and not (stalled and confirmed) and so_far.fits(episode):
            if stalled:
                # Only the relay can show whether the game hangs, or waits for a player that never came.
                relayed = scenario.rules.relayed or so_far.relay_reached
                scenario = replace(scenario, rules=replace(scenario.rules, relayed=relayed, shared=False))
            return Retry((scenario,), f"Playing {episode.name} again, alone")
    return None


def _had_company(record: EpisodeRecord) -> bool:
    """Copies of a player in one container may also wait for each other, as for a lock on a file."""
    shared = any(seat.shared_a_container for seat in record.seats)
    return record.crowded or (shared and record.ending == Ending.STALLED)


def _timed_out(record: EpisodeRecord) -> bool:
    if record.ending in (Ending.UNHEALTHY, Ending.STALLED):
        return True
    if record.game.ignored_sigterm_for and record.game.exit_code == 0:
        return True  # It did stop, and we were slow to see it.
    unanswered = {name for name, probe in record.probes.items() if probe.ok is False}
    if any(TIMED_OUT in record.probes[name].detail for name in unanswered):
        return True
    if Kind.SMOKE in record.kinds:
        return bool(unanswered & _TIMED_SMOKE_PROBES) or _may_have_been_slowed(record)
    return _missed_the_window(record) or bool(unanswered & _TIMED_PROBES)


def _may_have_been_slowed(smoke: EpisodeRecord) -> bool:
    """Whether the official wait was overrun, with enough of it spent in play for our own load to be the cause."""
    seated, played_until = smoke.seated_at or 0, smoke.ended_at or 0
    ended = (smoke.game.exited_at or 0) if smoke.seats[0].program else played_until
    return ended - seated > OFFICIAL_WAIT_SECONDS and played_until - seated > OFFICIAL_WAIT_SECONDS / 6


def for_a_late_crash(so_far: SoFar) -> Retry | None:
    """Our load may make a baseline miss its turn, and crash on a socket that the game has closed by then."""
    late = [episode for episode in so_far.episodes if _has_a_late_crash(episode.record)]
    if not all(episode.record.crowded for episode in late):
        return None  # It also happens with the machine to itself.
    episode = next(filter(so_far.fits, late), None)
    return Retry((so_far.scenarios[episode.name],), f"Playing {episode.name} again, alone") if episode else None


def _has_a_late_crash(record: EpisodeRecord) -> bool:
    left_alone = all(seat.role == Role.BASELINE for seat in record.seats) and record.waits_for_actions is not False
    return left_alone and any(map(record.crashed_after_play, record.seats))
