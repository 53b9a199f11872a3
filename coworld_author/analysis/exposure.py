"""Whether a live surface was watched, and whether a value appeared on it, while seats could still act."""

from collections.abc import Iterator
from itertools import islice

from coworld_author.analysis.topics import is_small_talk
from coworld_author.evidence.episode import GLOBAL_FRAMES, Episode, Frame, seat_frames
from coworld_author.evidence.episode_record import Sighting
from coworld_author.profile import GameProfile

# The files that end an episode are noticed a little after its last turn.
_ENDING_SECONDS = 0.5
# The last frame may tell all, and so may one that says goodbye after it.
_CLOSING_FRAMES = 2


def _last_action(episode: Episode) -> float | None:
    sent = (seat.traffic.last_sent_at for seat in episode.record.seats if seat.traffic)
    return max(filter(None, sent), default=None)


def _frames_from(episode: Episode, slot: int | None, at: float) -> Iterator[Frame]:
    frames = episode.frames(GLOBAL_FRAMES if slot is None else seat_frames(slot))
    # A recording rounds its times.
    return (frame for frame in frames if frame.sender == "game" and frame.at >= at - 0.0001)


def _play_went_on(episode: Episode, slot: int | None, at: float) -> bool:
    """For an episode in which no action was seen."""
    if at < (episode.record.ended_at or 0) - _ENDING_SECONDS:
        return True
    later = {frame.data for frame in islice(_frames_from(episode, slot, at), 50)}
    return len(later) > _CLOSING_FRAMES


def unwatched(episode: Episode, *, game_hosted: bool) -> str | None:
    """Which live surface was not watched during play; None if all were."""
    record = episode.record
    if not game_hosted and not any(seat.traffic and seat.traffic.received for seat in record.seats):
        return "No frame to a seat was seen, so none was searched."
    viewer, last_action = record.spectator, _last_action(episode)
    if viewer is None and not game_hosted:
        return None  # Written without a viewer; an episode that we play has one as soon as it has seats.
    if viewer and viewer.connected_at is not None and viewer.first_received_at is not None:
        if last_action is not None and viewer.connected_at < last_action:
            return None
        if last_action is None and _play_went_on(episode, None, viewer.first_received_at):
            return None
    return "The episode was over before /global showed us any play. Lengthen the fixture to have it searched."


def came_after_the_last_action(episode: Episode, sighting: Sighting) -> bool:
    """Whether a value first came in a surface's closing frames, with every action made."""
    last_action, at = _last_action(episode), sighting.at or 0
    if last_action is None or at <= last_action or sighting.surface not in ("seat", "global"):
        return False
    return len(list(islice(_frames_from(episode, sighting.viewer, at), _CLOSING_FRAMES + 1))) <= _CLOSING_FRAMES


def came_during_play(episode: Episode, sighting: Sighting, profile: GameProfile) -> bool:
    last_action, slot, at = _last_action(episode), sighting.viewer, sighting.at or 0
    if last_action is None:
        return _play_went_on(episode, slot, at)
    if at >= last_action:
        return False
    seats = episode.record.seats
    traffic = episode.record.spectator if slot is None else seats[slot].traffic
    nobody_has_acted = all((seat.traffic.first_sent_at or at) >= at for seat in seats if seat.traffic)
    if traffic is None or traffic.capped or nobody_has_acted:
        return True
    # A seat may answer the frame that ends the game, or its last action may cross that frame.
    return sum(not is_small_talk(frame.data, profile) for frame in _frames_from(episode, slot, at)) > 1
