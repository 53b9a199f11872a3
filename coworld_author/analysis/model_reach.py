"""Which programs want a language model, and what would keep each from it when hosted."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache

from coworld_author.analysis.model_logs import logs_by_slot, signs_of_no_model
from coworld_author.analysis.providers import CLOUD_CREDENTIALS, LANGUAGE_MODEL, PROVIDER, UNSERVED_VARIABLE
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import OutsideCall
from coworld_author.evidence.model_calls import caller_name
from coworld_author.evidence.terms import Ending, Kind, Role
from coworld_author.manifest.base import JsonPath
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.model_settings import FLAG, SIDECAR_VARIABLES, is_switched_off
from coworld_author.profile import GameProfile

Program = str | None
"""A player's id, or None for the game."""

_DENIAL = re.compile(r"(?i)\b(?:no|non|not|without|never)\b[^.;:]{0,30}|\w+-free\b")
_LOGS_READ = 3


class Obstacle(Enum):
    """The first three were seen; the others are guessed."""

    NO_FLAG = auto()
    PROVIDER_ADDRESS = auto()
    RETIRED_VARIABLES = auto()
    LOGGED = auto()
    VARIABLES_IN_MANIFEST = auto()
    NEVER_CALLS = auto()


@dataclass(frozen=True)
class Place:
    episode: Episode
    slot: int | None


@dataclass
class ProgramUse:
    """What one program was seen to do about a model, in all episodes."""

    program: Program
    path: JsonPath | None = None
    """Its place in the manifest; None for a player from elsewhere."""
    env: Mapping[str, str] = field(default_factory=dict)
    is_described_so: bool = False
    """What the manifest says of it names a language model."""
    was_seated: bool = False
    had_sidecar: list[Place] = field(default_factory=list)
    called: Place | None = None
    called_without_flag: Place | None = None
    called_by_retired: Place | None = None
    hosts: dict[str, Place] = field(default_factory=dict)
    """The providers' addresses that it tried, and the cloud's addresses for credentials."""
    has_declared_provider: bool = False
    logged: list[str] = field(default_factory=list)
    logged_at: Place | None = None

    @property
    def offered(self) -> list[Place]:
        """Where it had a sidecar through a whole episode."""
        return [place for place in self.had_sidecar if place.episode.record.ending == Ending.FINISHED]

    @property
    def unserved_variables(self) -> list[str]:
        names = (name for name, value in self.env.items() if _is_set(value))
        return [name for name in names if UNSERVED_VARIABLE.fullmatch(name)]

    @property
    def asks_for_a_sidecar(self) -> bool:
        return self.program is not None and _is_set(self.env.get(FLAG, ""))

    @property
    def has_hint(self) -> bool:
        return bool(self.logged or self.unserved_variables or self.asks_for_a_sidecar or self.is_described_so)

    @property
    def provider_hosts(self) -> list[str]:
        """The cloud's credentials count only beside another sign of a model."""
        providers = [host for host in self.hosts if PROVIDER.fullmatch(host)]
        return [*providers, *sorted(self.hosts.keys() - providers)] if providers or self.has_hint else []


def _is_set(value: str) -> bool:
    return bool(value.strip()) and not is_switched_off(value)


class ModelUses:
    def __init__(
        self, manifest: Manifest, episodes: Sequence[Episode], profile: GameProfile, *, all_offered: bool = False
    ) -> None:
        """With `all_offered`, a player had a sidecar in every episode, whatever its environment."""
        self._profile, self._game_hosted, self._all_offered = profile, manifest.game_hosted, all_offered
        self.by_program = {use.program: use for use in _declared(manifest)}
        for episode in sorted(episodes, key=_rank):
            self._note(episode)
        for use in self:
            if not use.called:
                self._read_logs(use)

    def __iter__(self) -> Iterator[ProgramUse]:
        return iter(self.by_program.values())

    def _of(self, episode: Episode, slot: int | None) -> ProgramUse:
        program = episode.record.player_at(slot)
        return self.by_program.setdefault(program, ProgramUse(program))

    def _note(self, episode: Episode) -> None:
        record = episode.record
        is_a_trial = Kind.RETIRED_VARIABLES in record.kinds
        is_plain = record.model_calls is not None and all(seat.role == Role.BASELINE for seat in record.seats)
        all_offered = self._all_offered or Kind.MODEL_OFFERED in record.kinds
        for seat in (None, *([] if self._game_hosted else record.seats)):
            slot = seat.slot if seat else None
            use, place = self._of(episode, slot), Place(episode, slot)
            use.was_seated = True
            has_called = caller_name(slot) in (record.model_calls or {})
            tried = [call for call in record.outside_calls if call.slot == slot]
            if is_a_trial:
                if has_called or any(PROVIDER.fullmatch(call.host) for call in tried):
                    use.called_by_retired = use.called_by_retired or place
                continue
            self._note_hosts(use, place, tried)
            if has_called:
                use.called = use.called or place
                if seat and seat.model_enabled is False:
                    use.called_without_flag = use.called_without_flag or place
            if is_plain and (seat is None or seat.model_enabled or (all_offered and seat.model_enabled is not None)):
                use.had_sidecar.append(place)

    def _note_hosts(self, use: ProgramUse, place: Place, tried: Sequence[OutsideCall]) -> None:
        for call in tried:
            is_a_provider = bool(PROVIDER.fullmatch(call.host))
            # A player's key comes with its upload, and a game's only from a secret.
            has_a_key = use.program is not None or any(value.startswith("secret://") for value in use.env.values())
            if call.allowed and has_a_key:
                use.has_declared_provider |= is_a_provider
            elif is_a_provider or CLOUD_CREDENTIALS.fullmatch(call.host):
                use.hosts.setdefault(call.host, place)

    def _read_logs(self, use: ProgramUse) -> None:
        for place in use.had_sidecar[:_LOGS_READ]:
            if lines := _signs_in_logs(place, self._profile, self._game_hosted):
                use.logged, use.logged_at = lines, place
                return

    def _another_explains(self, use: ProgramUse) -> bool:
        """A game's log and description may speak of its players' models, and a player's of the game's."""
        others = [other for other in self if (other.program is None) != (use.program is None)]
        return any(other.called or other.provider_hosts or (other.logged and use.program is None) for other in others)

    def obstacle(self, use: ProgramUse) -> Obstacle | None:
        if use.called:
            return Obstacle.NO_FLAG if use.called_without_flag and use.path else None
        # One that was never given a sidecar may well prefer it.
        if use.has_declared_provider or (use.was_seated and not use.had_sidecar):
            return None
        if use.provider_hosts:
            return Obstacle.PROVIDER_ADDRESS
        if use.called_by_retired:
            return Obstacle.RETIRED_VARIABLES
        if use.logged and (use.program is not None or not self._another_explains(use)):
            return Obstacle.LOGGED
        if use.was_seated and not use.offered:
            return None
        # `manifest.reserved-env` tells of the names that the sidecar takes over.
        if set(use.unserved_variables) - set(SIDECAR_VARIABLES) and (use.offered or not use.asks_for_a_sidecar):
            return Obstacle.VARIABLES_IN_MANIFEST
        if use.asks_for_a_sidecar and not self._another_explains(use):
            if use.offered:
                return Obstacle.NEVER_CALLS
            return None if use.env[FLAG] == "true" else Obstacle.NO_FLAG
        return None

    def suspects(self) -> list[ProgramUse]:
        """Those that show some sign of wanting a model, and were never seen to look for one."""
        silent = (use for use in self if use.offered and not (use.called or use.has_declared_provider))
        hinted = (use for use in silent if use.has_hint and not use.provider_hosts)
        return [use for use in hinted if self.obstacle(use) or not self._another_explains(use)]

    def unseated(self) -> list[ProgramUse]:
        return [use for use in self if use.program is not None and not use.was_seated]


@lru_cache(maxsize=64)  # Planning asks again whenever an episode ends.
def _signs_in_logs(place: Place, profile: GameProfile, game_hosted: bool) -> list[str]:
    """A game that runs its players writes their logs too."""
    log = "\n".join(logs_by_slot(place.episode).values()) if game_hosted else place.episode.log_of(place.slot)
    return signs_of_no_model(log, profile)


def _rank(episode: Episode) -> tuple[bool, bool, str]:
    """A fixture may switch the model off, which the league variant does not."""
    kinds = episode.record.kinds
    return Kind.MODEL_OFFERED not in kinds, Kind.LEAGUE not in kinds, episode.name


def _declared(manifest: Manifest) -> Iterator[ProgramUse]:
    game, keys = manifest.game, " ".join(manifest.certification.game_config)
    is_described_so = _names_a_model(game.description, *manifest.tags or (), keys, *game.runnable.env)
    yield ProgramUse(None, ("game", "runnable"), game.runnable.env, is_described_so)
    for index, player in enumerate([] if manifest.game_hosted else manifest.player):
        names = (name for name in player.env if name != FLAG)
        is_described_so = _names_a_model(player.id, player.name, player.description, *player.run, *names)
        yield ProgramUse(player.id, ("player", index), player.env, is_described_so)


def _names_a_model(*texts: str) -> bool:
    return any(LANGUAGE_MODEL.search(_DENIAL.sub("", text)) for text in texts)
