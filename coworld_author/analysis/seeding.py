"""What a seed decides, found with a control: it is what two runs of one seed share, and another seed changes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

from coworld_author.analysis import measures
from coworld_author.analysis.episode_diff import EpisodeDiff, diff_of
from coworld_author.analysis.measures import CONVINCING_VALUES, Amounts, Measure
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import Traffic
from coworld_author.evidence.terms import Ending
from coworld_author.profile import GameProfile

SEEDED_PAIR = ("seeded-1", "seeded-2", "other-seed")
# The episodes of `Kind.SEED_TRIAL`.
TRIAL_SEEDED = ("league-trial-1", "league-trial-2", "league-trial-other")
TRIAL_UNSEEDED = ("league-trial-unseeded-1", "league-trial-unseeded-2")

# Another seed must change a part this many times as much as running again does.
_MARGIN = 4
_CONVINCING_BYTES = 16
# As shares of what another seed changes.
_AS_DIFFERENT = 0.4
_AS_ALIKE = 0.15
_TICKING_FRAMES = 24
_TICKS_A_SECOND = (5, 130)


@dataclass(frozen=True)
class SeedEffect:
    measure: Measure
    changed: Amounts
    """The parts that the seed decides, and how much another seed changes each."""
    noise: Amounts
    """How much differs between two runs of one seed."""

    def is_alike_in(self, diffs: Sequence[EpisodeDiff], *, ticks: bool) -> bool | None:
        """Whether these episodes agree in the parts that the seed decides; None when it is too close to call."""
        found = [self.measure.between(diff) - self.noise for diff in diffs]
        # In bytes, a game's own seed can pass for a small part of the board. In a ticking game, so can a tick.
        exact = [] if ticks else [part for part in self.changed if len(part) > 1 and not self.noise[part]]
        # Players with chance of their own may happen to open alike in the seeded pair.
        exact = [part for part in exact if not any(str(key) in diffs[0].profile.action_keys for key in part[1:])]
        share = max(sum(amounts[part] for part in self.changed) for amounts in found) / self.changed.total()
        if share >= _AS_DIFFERENT or any(amounts[part] for amounts in found for part in exact):
            return False
        return True if share <= _AS_ALIKE else None


@dataclass(frozen=True)
class SeededPair:
    """Two episodes of one seed, and one of another seed as a yardstick."""

    same: EpisodeDiff
    other: EpisodeDiff | None
    in_lockstep: bool = False
    """Both were played with the config which, the settings say, makes the game wait for actions."""

    @property
    def first(self) -> Episode:
        return self.same.traces[0].episode

    @property
    def second(self) -> Episode:
        return self.same.traces[1].episode

    @property
    def yardstick(self) -> Episode | None:
        return self.other.traces[1].episode if self.other else None

    @property
    def waits_for_actions(self) -> bool | None:
        """As declared, or as seen when an action was held back."""
        if self.in_lockstep:
            return True
        return self.yardstick.record.waits_for_actions if self.yardstick else None

    @property
    def ticks(self) -> bool:
        """Whether the game moves by itself, so that what a seat first sees can depend on when it joined."""
        if self.waits_for_actions is not None:
            return not self.waits_for_actions
        return any(_is_a_stream(seat.traffic) for seat in self.first.record.seats if seat.traffic)

    def _effect_in(self, measure: Measure) -> SeedEffect | None:
        if self.other is None or self.other.play is None:
            return None
        noise, found = measure.between(self.same), measure.between(self.other)
        changed = Counter({part: n - noise[part] for part, n in found.items() if n > _MARGIN * noise[part]})
        return SeedEffect(measure, changed, noise) if changed.total() >= measure.least else None

    @cached_property
    def effects(self) -> list[SeedEffect]:
        """What the seed does to the start; and where that is little, what it does later."""
        tried = [measures.STILL_PARTS if self.ticks else measures.OPENING, measures.REPLAY_START]
        if self.ticks:
            tried.append(measures.FIRST_FRAMES)
        effects = list(filter(None, map(self._effect_in, tried)))
        is_little = all(effect.changed.total() < CONVINCING_VALUES for effect in effects)
        repeats = self.same.replay is None or not self.same.parted
        if is_little and repeats and not self.ticks and (later := self._effect_in(measures.EVERYTHING)):
            effects.append(later)
        return effects

    @property
    def effect(self) -> SeedEffect | None:
        return next(iter(self.effects), None)

    @property
    def shows_an_effect(self) -> bool:
        return self.effect is not None or (self.replays_agree_longer and not self.ticks)

    @property
    def replays_agree_longer(self) -> bool:
        """For replays that are not JSON: whether those of one seed stay alike well past where another seed's parts."""
        return self.other is not None and _agree_longer(self.same, self.other)

    def start_alike(self, episodes: Sequence[Episode]) -> bool | None:
        """Whether these episodes start as two of one seed do; None when nothing shows it either way."""
        profile = self.same.profile
        diffs = every_pair(episodes, profile)
        if self.effects:
            answers = [effect.is_alike_in(diffs, ticks=self.ticks) for effect in self.effects]
            if False in answers:
                return False
            return True if True in answers else None
        if self.replays_agree_longer and not self.ticks:
            against_a_seed = diff_of(episodes[0], self.first, profile)
            return all(_agree_longer(diff, against_a_seed) for diff in diffs)
        return None


def _is_a_stream(traffic: Traffic) -> bool:
    seconds = (traffic.last_received_at or 0) - (traffic.first_received_at or 0)
    slowest, fastest = _TICKS_A_SECOND
    return traffic.received >= _TICKING_FRAMES and slowest * seconds <= traffic.received <= fastest * seconds


def _agree_longer(alike: EpisodeDiff, unlike: EpisodeDiff) -> bool:
    if unlike.replay is None or unlike.replay.difference.path is not None:
        return False
    return alike.replay is None or alike.replay.difference.offset > unlike.replay.difference.offset + _CONVINCING_BYTES


def every_pair(episodes: Sequence[Episode], profile: GameProfile) -> list[EpisodeDiff]:
    return [diff_of(one, other, profile) for one, other in combinations(episodes, 2)]


def pair_of(episodes: Sequence[Episode], profile: GameProfile) -> SeededPair:
    """Takes two episodes of one seed, and then one of another."""
    first, second, yardstick = episodes
    return SeededPair(diff_of(first, second, profile), diff_of(first, yardstick, profile))


def gets_a_seed_hosted(config: Mapping[str, Any]) -> bool:
    """The platform replaces an integer `seed` with a new one in each episode, and leaves anything else as written."""
    return type(config.get("seed")) is int


def finished_named(episodes: Iterable[Episode], names: Sequence[str]) -> list[Episode]:
    """The episodes of these names, in this order; none unless all of them finished."""
    finished = {episode.name: episode for episode in episodes if episode.record.ending == Ending.FINISHED}
    return [finished[name] for name in names] if finished.keys() >= set(names) else []
