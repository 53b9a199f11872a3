"""Decides when an episode is over, and how it ended."""

from collections.abc import Callable

from coworld_author.evidence.episode import FAILURE, RESULTS
from coworld_author.evidence.episode_record import Probe, SeatRecord
from coworld_author.evidence.terms import Ending
from coworld_author.harness.live import LiveEpisode
from coworld_author.harness.probes import FIRST_FRAME_SECONDS, PONG_SECONDS, Spectator
from coworld_author.harness.seating import Seating
from coworld_author.harness.supervisor import LiveProgram
from coworld_author.harness.workspace import Workspace

PLAYER_EXIT_SECONDS = 30.0

# Long enough to see a game's own crash, which would explain its players' crashes.
_BLAME_SECONDS = 1.0
_SETTLE_SECONDS = 0.4
_LAST_FRAME_SECONDS = 1.0
_HALF_WRITTEN_SECONDS = 5.0
_FRAMES_TO_SHOW_A_PACE = 8
_CALLS_TO_SHOW_A_LOOP = 100


class EndingWatch:
    def __init__(self, live: LiveEpisode, workspace: Workspace, game: LiveProgram, seating: Seating | None) -> None:
        self._live, self._record, self._official = live, live.record, live.scenario.rules.official
        self._workspace, self._game, self._seating = workspace, game, seating
        self.spectator: Spectator | None = None
        waits = live.context.profile.other_waits(live.scenario.config).values()
        self._extra_seconds = max(waits, default=0) if live.may_wait else 0
        self._logged = self._calls_at_progress = 0
        self._logged_at = 0.0
        self._crash_seen_at: float | None = None

    @property
    def _players(self) -> list[LiveProgram]:
        return [seat.program for seat in self._live.seats if seat.program]

    def is_over(self) -> bool:
        return self._look() is not None

    def _look(self) -> Ending | None:
        # Read before the folder is, so that files written just before an exit are not missed.
        running = self._game.running
        self._live.raise_faults()
        self._workspace.look()
        if self._workspace.complete:
            return Ending.FINISHED
        if self._workspace.has(FAILURE):
            return Ending.DECLARED_FAILURE
        return None if running else Ending.GAME_EXITED

    def ending_without_play(self) -> Ending:
        ending = self._look()
        self._record.ended_at = self._live.now()
        return Ending.OPENED if ending is None or self._record.game.stopped_by_us else ending

    async def wait_for_ending(self) -> Ending:
        self._live.note_progress()
        ending: Ending | None = None

        def decided() -> bool:
            nonlocal ending
            if (ending := self._look()) is None:
                self._note_a_missing_first_frame()
                ending = self._shown_enough() or self._player_crash() or self._time()
            return ending is not None

        await self._live.until(decided, float("inf"))
        self._record.ended_at = self._live.now()
        assert ending
        return ending

    def _note_a_missing_first_frame(self) -> None:
        record = self._record
        if record.seated_at is not None and self._live.now() - record.seated_at > FIRST_FRAME_SECONDS:
            detail = f"sent no frame within {FIRST_FRAME_SECONDS:g} s of the players' start"
            record.probes.setdefault("global-frame", Probe(ok=False, detail=detail, at=self._live.now()))

    def _shown_enough(self) -> Ending | None:
        return Ending.OPENED if self._live.has_shown_enough else None

    def _player_crash(self) -> Ending | None:
        crashed = [
            seat for seat in self._record.seats if seat.program and (seat.program.crashed or self._is_absentee(seat))
        ]
        if self._live.has_broken_seat:
            # Once it has joined, a player may well die of what the broken seat did to the game.
            crashed = [seat for seat in crashed if seat.traffic and not seat.traffic.reached]
        if not crashed:
            return None
        self._crash_seen_at = self._crash_seen_at or self._live.now()
        # A game that has written its results is finishing, and the crash is judged with the players' exits.
        allowed = _HALF_WRITTEN_SECONDS if self._workspace.has(RESULTS) else _BLAME_SECONDS
        return Ending.PLAYER_CRASHED if self._live.now() - self._crash_seen_at > allowed else None

    def _is_absentee(self, seat: SeatRecord) -> bool:
        """Whether its player has gone without connecting. With no relay, only another episode can tell."""
        context = self._live.context
        if seat.traffic:
            return seat.stayed_away
        window = context.profile.join_seconds(self._live.scenario.config)
        # After a short window the game may go on without the seat, and the official runner would be content.
        return seat.has_left and seat.player in context.absentees and (window is None or window > context.timeout)

    def _time(self) -> Ending | None:
        live, context = self._live, self._live.context
        if not live.is_timed:
            return None
        self._note_other_progress()
        if live.now() > context.manifest.episode_timeout_seconds:
            return Ending.OVERRAN
        if context.time_left < 0 or self._cannot_finish_in_time():
            return Ending.OUT_OF_TIME
        allowed, quiet_since = context.timeout + self._extra_seconds, live.last_progress
        if live.has_broken_socket:
            allowed += context.usual_seconds
        if self._seating:
            allowed += self._seating.still_to_come
        if self._record.seated_at is None:
            return None  # The time that this machine takes to start the players is not the game's.
        if live.has_broken_seat and self._seating:
            # Some games count their join window from the first or the last arrival.
            last_arrival = max(self._record.seated_at, self._record.all_joined_at)
            quiet_since = max(quiet_since, last_arrival + (self._record.join_window or 0))
        return Ending.STALLED if live.now() - quiet_since > allowed else None

    def _note_other_progress(self) -> None:
        live = self._live
        live.last_progress = max(live.last_progress, self._workspace.last_change)
        # A game may log that it waits for a broken seat or the model; any other may be working with nothing to send.
        if not (live.has_broken_socket or self._waits_for_the_model()):
            logged = sum(log.size for log in live.logs)
            if logged > self._logged:
                self._logged = logged
                live.note_progress()
                self._logged_at = live.last_progress

    def _waits_for_the_model(self) -> bool:
        """Whether a call has failed, or many were answered with only log lines to show for them."""
        if (sidecar := self._live.sidecar) is None:
            return False
        calls = sum(sidecar.journal.counts.values())
        if self._live.last_progress != self._logged_at:
            self._logged_at, self._calls_at_progress = self._live.last_progress, calls
        return sidecar.journal.has_unanswered or calls - self._calls_at_progress > _CALLS_TO_SHOW_A_LOOP

    def _cannot_finish_in_time(self) -> bool:
        """Give up early on a broken seat whose pace is already plain, rather than spend the whole budget on it."""
        usual, elapsed = self._live.context.usual_frames, self._live.now() - (self._record.seated_at or 0)
        if not usual or not self._live.has_broken_seat or elapsed < self._live.context.timeout:
            return False
        received = self._record.most_received
        return (
            received >= _FRAMES_TO_SHOW_A_PACE and elapsed * (usual / received - 1) > 2 * self._live.context.time_left
        )

    async def wind_down(self, ending: Ending) -> Ending:
        """Give the programs the time that the platform gives them after the end."""
        live, context, record = self._live, self._live.context, self._record
        if ending == Ending.GAME_EXITED:
            await live.until(lambda: not any(player.running for player in self._players), _BLAME_SECONDS)
        if ending not in (Ending.FINISHED, Ending.DECLARED_FAILURE):
            return ending
        await self._watch_until(lambda: not live.is_being_looked_at, context.timeout)
        await self._finish_watching()
        if self._official and self._seating and ending == Ending.FINISHED:
            allowed = (record.seated_at or 0) + context.timeout - live.now()
            await self._watch_until(lambda: not self._game.running, max(allowed, min(5.0, context.timeout)))
        if ending == Ending.FINISHED and not self._live.has_broken_seat:
            await self._watch_until(lambda: not self._seating or not self._seating.busy, 5)
            await self._watch_until(
                lambda: not any(player.running for player in self._players), min(PLAYER_EXIT_SECONDS, context.timeout)
            )
        await self._watch_until(self._files_have_settled, _HALF_WRITTEN_SECONDS)
        return Ending.FINISHED if self._workspace.complete else ending

    async def _finish_watching(self) -> None:
        """Close `/global`, because some games linger while a viewer is attached."""
        if spectator := self.spectator:
            if self._official:
                probes = self._record.probes
                await self._watch_until(
                    lambda: spectator.gone or {"global-frame", "global-pong"} <= probes.keys(), PONG_SECONDS + 0.5
                )
            if self._seating:
                # Most games close it themselves; hanging up on their last frame could put an error in their log.
                await self._watch_until(lambda: spectator.gone or self._is_ours_to_end(), _LAST_FRAME_SECONDS)
                if not self._is_ours_to_end():
                    spectator.leave()

    def _is_ours_to_end(self) -> bool:
        waited_for = not self._live.has_broken_seat and any(player.running for player in self._players)
        return not self._official and not waited_for

    def _files_have_settled(self) -> bool:
        if not self._game.running:
            return True
        # The official episode takes the files as they are; the others watch for a late write. A game that never
        # answered may be on its way out, and is given the time to show it.
        if self._official and self._record.healthy_at and self._workspace.looks_finished():
            return True
        quiet = self._live.now() - self._workspace.last_change > _SETTLE_SECONDS
        return quiet and not self._workspace.looks_half_written()

    async def _watch_until(self, condition: Callable[[], object], seconds: float) -> None:
        await self._live.until(lambda: (self._look(), condition())[1], seconds)
