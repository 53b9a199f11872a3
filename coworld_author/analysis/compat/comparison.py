"""The episodes that compare two versions, by the part that each plays."""

from collections.abc import Iterable
from functools import cached_property

from coworld_author.analysis.compat.messages import Distance, Kinds, distance
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import EpisodeRecord
from coworld_author.evidence.previous import Part, PreviousRecord, Table
from coworld_author.evidence.terms import Ending
from coworld_author.profile import GameProfile

_OF_THE_OLD_GAME = (Part.PREVIOUS, Part.PREVIOUS_AGAIN, Part.PREVIOUS_RESEEDED)
_NOT_THE_GAMES_DOING = (Ending.INTERRUPTED, Ending.MACHINE_FAULT)


def went_well(episode: Episode | None) -> bool:
    """It finished, or was still in play when we ended it."""
    return episode is not None and episode.record.ending in (Ending.FINISHED, Ending.OPENED, Ending.OUT_OF_TIME)


def finished(episode: Episode | None) -> bool:
    return episode is not None and episode.record.ending == Ending.FINISHED and episode.scores is not None


def seconds_in_play(record: EpisodeRecord) -> float:
    return (record.ended_at or record.seconds) - record.play_began_at


class Comparison:
    def __init__(self, previous: PreviousRecord, episodes: Iterable[Episode], profile: GameProfile) -> None:
        self.previous, self.profile = previous, profile
        self._episodes = {each.name: each for each in episodes if each.record.ending not in _NOT_THE_GAMES_DOING}
        self._distances: dict[tuple[str, str, bool], Distance] = {}

    def get(self, part: Part, detail: str = "") -> Episode | None:
        return self._episodes.get(part.episode(detail))

    def of_the_old_game(self, table: Table) -> list[Episode]:
        return [each for part in _OF_THE_OLD_GAME if (each := self.get(part, table.key)) and went_well(each)]

    def of_the_new_game(self, table: Table) -> list[Episode]:
        parts = (Part.OLD_PLAYERS, Part.OLD_ACTIONS, Part.NEW)
        return [each for part in parts if (each := self.get(part, table.key))]

    @property
    def subject(self) -> tuple[Part, Part]:
        """The episode in which the old players meet the new game, and its repeat. Their recording may stand in."""
        if self.previous.players_problem:
            return Part.OLD_ACTIONS, Part.OLD_ACTIONS_AGAIN
        return Part.OLD_PLAYERS, Part.OLD_PLAYERS_AGAIN

    @cached_property
    def kinds(self) -> Kinds:
        return Kinds((each for table in self.previous.tables for each in self.of_the_old_game(table)), self.profile)

    def distance(self, one: Episode, other: Episode, *, one_version: bool = False) -> Distance:
        key = (one.name, other.name, one_version)
        if key not in self._distances:
            self._distances[key] = distance(one, other, self.kinds, self.profile, one_version=one_version)
        return self._distances[key]

    def same_play(self, old: Episode | None, new: Episode | None) -> bool:
        """Whether all that both versions tell is the same, as far as the old episode went."""
        if not (old and new and went_well(old) and went_well(new)) or (finished(old) and not finished(new)):
            return False
        has_frames = all(any(s.traffic and s.traffic.sent for s in each.record.seats) for each in (old, new))
        return (has_frames or finished(old)) and self.distance(old, new).is_none

    @property
    def old_game_repeats(self) -> bool:
        return self.same_play(self.get(Part.PREVIOUS), self.get(Part.PREVIOUS_AGAIN))
