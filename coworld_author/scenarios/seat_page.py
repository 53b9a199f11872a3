"""The episode in which the player page takes a seat. The browser is lent to it by the command that has one."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from coworld_author.analysis.noise import Mask
from coworld_author.analysis.script import Heard, Window
from coworld_author.analysis.topics import is_greeting
from coworld_author.evidence.browser import visit_of
from coworld_author.evidence.episode import Episode, seat_frames
from coworld_author.evidence.folder import Unplayed
from coworld_author.evidence.terms import Capability, Kind
from coworld_author.harness.experiment import Experiment, SoFar
from coworld_author.profile import GameProfile
from coworld_author.scenarios.maker import Planned, ScenarioMaker
from coworld_author.scenarios.recording import RECORDED, recording

NAME = "seat-page"
TURN_SECONDS = 2.0
"""The page makes no move, so each of its turns lasts a whole deadline."""

_MOST_FRAMES = 2000
_MOST_SEATS = 4


@dataclass(frozen=True)
class Turn:
    """The first frame that a seat's baseline answered. With no topic, it answered none, and any frame of play does."""

    slot: int
    topic: str | None = None
    nth_of_topic: int = 1
    mark: str = ""

    def has_come(self, window: Window) -> bool:
        if self.topic is None:
            return window.last is not None
        return self.mark in window.marks or window.topics[self.topic] >= self.nth_of_topic


def experiments(maker: ScenarioMaker) -> Iterator[Experiment]:
    if not maker.manifest.game_hosted:
        yield Experiment(NAME, (Kind.SEAT_PAGE,), lambda so_far: _plan(maker, so_far), after=(*RECORDED, Kind.DOORS))


def _plan(maker: ScenarioMaker, so_far: SoFar) -> Iterator[Planned]:
    if NAME in so_far.scenarios or so_far.is_pending(Kind.DOORS):
        return
    if not ((recorded := recording(so_far)) and (turn := first_turn(so_far))):
        return
    lobby = next((visit_of(episode, "player") for episode in so_far.ended(Kind.DOORS)), None)
    if lobby and (lobby.trouble or lobby.hung or not lobby.sockets or lobby.stray_sockets):
        yield Unplayed(name=NAME, kinds=[Kind.SEAT_PAGE], reason="In the lobby, /client/player did not reach the game.")
    elif Capability.RELAY in so_far.capabilities:
        written = config = dict(recorded.scenario.config)
        waits = maker.profile.other_waits(written)
        for key in maker.profile.turn_wait_keys.value:
            # A real baseline may need all the time that it was given.
            if recorded.script or waits.get(key, TURN_SECONDS) < TURN_SECONDS:
                config = maker.editor.with_wait(config, maker.size, key, TURN_SECONDS)
        yield recorded.again(
            NAME,
            [Kind.SEAT_PAGE],
            f"The player page sits in seat {turn.slot}, and is sent its turn",
            unscripted=[turn.slot],
            config=config,
            unshortened=None if config == written else written,
        )


def first_turn(so_far: SoFar) -> Turn | None:
    episode = next(iter(so_far.finished(Kind.ORDINARY)), None)
    return _first_turn(episode, so_far.profile) if episode else None


@lru_cache(maxsize=2)
def _first_turn(episode: Episode, profile: GameProfile) -> Turn:
    """Of the seat that moved first, whose turn no other seat's script has to bring about."""
    turns = [_turn_of(episode, seat.slot, profile) for seat in episode.record.seats[:_MOST_SEATS]]
    # Seats that are asked together answer in no fixed order, so what counts is how many frames came before.
    return min(filter(None, turns), key=lambda found: found[0], default=(0, Turn(0)))[1]


def _turn_of(episode: Episode, slot: int, profile: GameProfile) -> tuple[int, Turn] | None:
    window, mask = Window(), Mask(episode.record)
    seated_at = episode.record.all_joined_at
    for frame in islice(episode.frames(seat_frames(slot)), _MOST_FRAMES):
        if frame.sender == "game":
            if not (heard := Heard(frame.data, mask, profile)).is_small_talk:
                window.add(heard)
        elif (last := window.last) and frame.at >= seated_at and not is_greeting(frame.data, profile):
            return window.topics.total(), Turn(slot, last.topic, window.topics[last.topic], last.mark)
    return None
