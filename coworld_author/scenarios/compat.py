"""The episodes that set a game beside its previous version. `analysis/compat/` says when more are wanted."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from coworld_author.analysis.compat.comparison import Comparison, finished, seconds_in_play, went_well
from coworld_author.analysis.compat.messages import action_kind
from coworld_author.analysis.compat.players import read_players
from coworld_author.analysis.compat.rules import read_rules
from coworld_author.analysis.compat.trials import ALL, ALL_AGAIN, Trial, trials_of
from coworld_author.analysis.script import Script
from coworld_author.analysis.topics import is_handshake
from coworld_author.evidence.episode import Episode, Sender
from coworld_author.evidence.previous import Part, PreviousRecord, Table
from coworld_author.evidence.terms import Kind, Role
from coworld_author.harness.experiment import Experiment, SoFar
from coworld_author.harness.live import LiveEpisode
from coworld_author.harness.scenario import Behaviour, Scenario
from coworld_author.harness.wire import Message
from coworld_author.manifest.model import Manifest
from coworld_author.scenarios.behaviours import BadFile
from coworld_author.scenarios.configs import Config
from coworld_author.scenarios.maker import OTHER_SEEDS, ScenarioMaker, fixture_seats, with_short_waits
from coworld_author.scenarios.recording import recorded_script, with_script
from coworld_author.scenarios.scripted import Scripted

MOST_VARIANTS = 4

_TIMES_AS_LONG, _SPARE_SECONDS = 3, 10.0
_VARIANT_SHARE = 4
_PURPOSES = {
    Part.PREVIOUS: "The previous version, with its own players",
    Part.PREVIOUS_AGAIN: "The previous version again, to see what repeats",
    Part.PREVIOUS_RESEEDED: "The previous version under another seed, to see which fields it always sends",
    Part.NEW: "The new version, with its own players",
    Part.OLD_PLAYERS: "The old players in the new game",
    Part.OLD_PLAYERS_AGAIN: "The old players in the new game, again",
    Part.OLD_ACTIONS: "The old players' recorded actions in the new game",
    Part.OLD_ACTIONS_AGAIN: "The old players' recorded actions in the new game, again",
    Part.TRIAL_OLD: "The old players in the previous version, with short waits",
    Part.TRIAL_NEW: "The old players in the new game, with short waits",
}
_IN_THE_OLD_GAME = (Part.PREVIOUS, Part.PREVIOUS_AGAIN, Part.PREVIOUS_RESEEDED, Part.TRIAL_OLD)


def purpose_of(part: Part) -> str:
    return _PURPOSES[part]


@dataclass(frozen=True)
class OtherGame:
    """The episode is played on this manifest's game."""

    manifest: Manifest = field(repr=False)

    def install(self, live: LiveEpisode) -> None:
        live.context = replace(live.context, manifest=self.manifest)


@dataclass(frozen=True)
class EndAfter:
    """The episode is ended this long after its seats have joined."""

    seconds: float

    def install(self, live: LiveEpisode) -> None:
        async def end(port: int) -> None:
            await live.until(lambda: live.record.seated_at is not None and live.all_joined(), live.context.timeout)
            await asyncio.sleep(self.seconds)
            live.has_shown_enough = True

        live.visitors.append(end)


@dataclass(frozen=True)
class Withhold:
    """These seats' messages never reach the game, but for their greetings."""

    trial: Trial

    def install(self, live: LiveEpisode) -> None:
        for slot in self.trial.slots:
            if live.context.manifest.game_hosted:
                BadFile(Role.EMPTY_FILE, b"", slot).install(live)
            else:
                live.break_seat(slot, Role.MISSING).filters.append(partial(self._filter, live, slot))

    async def _filter(self, live: LiveEpisode, slot: int, sender: Sender, message: Message) -> Sequence[Message]:
        if sender == "game" or is_handshake(live.seats[slot].sent - 1, message.head, live.profile):
            return [message]
        return [] if self.trial.kind in (None, action_kind(message.head, live.profile)) else [message]


@dataclass(frozen=True)
class _Setup:
    table: Table
    size: int
    old_config: Config
    new_config: Config


class ComparisonPlan:
    """`recorded` are the old game's episodes from an earlier run, where that game cannot be started."""

    def __init__(
        self, old: ScenarioMaker, new: ScenarioMaker, record: PreviousRecord, recorded: Mapping[str, Episode]
    ) -> None:
        self._old, self._new, self._record, self._recorded = old, new, record, recorded
        self._setups = [setup for setup in (self._fixture(), *self._variants()) if setup]
        record.tables = [setup.table for setup in self._setups]

    def _fixture(self) -> _Setup | None:
        """The old config, as far as the new schema takes it."""
        old, new, size = self._old, self._new, self._old.size
        config = old.fixture
        if recorded := self._recorded.get(Part.PREVIOUS.episode()):
            config = {key: value for key, value in recorded.config.items() if key != "tokens"}
        elif all(maker.editor.fits(config | new.profile.lockstep.value, size) for maker in (old, new)):
            config = config | new.profile.lockstep.value
        # A key that is new has its fixture's value, as it would have a variant's in a league.
        known = new.manifest.game.config_schema.get("properties", {})
        kept = {key: value for key, value in config.items() if key in known}
        resized = new.fixture if size == new.size else new.editor.resized(new.fixture, new.size, size)
        for candidate in filter(None, (config, {**(resized or {}), **config}, {**(resized or {}), **kept}, resized)):
            if new.editor.fits(candidate, size):
                is_same = all(key in candidate and candidate[key] == value for key, value in config.items())
                return _Setup(Table(same_config=is_same), size, config, candidate)
        return None

    def _variants(self) -> Iterator[_Setup]:
        """A league plays a variant by its id, with the config that the new version gives it."""
        old, new = self._old, self._new
        if self._record.game_problem or self._record.players_problem:
            return
        successors, seen = {variant.id: variant for variant in new.manifest.variants}, [old.fixture]
        for number, variant in enumerate(old.manifest.variants, 1):
            size, successor = old.size_of(variant), successors.get(variant.id)
            if successor is None or not (old.editor.fits(variant.game_config, size)):
                continue
            before, now = old.prepared(variant.game_config, size), new.prepared(successor.game_config, size)
            if (before in seen and before == now) or not new.editor.fits(now, size):
                continue
            if len(seen) > MOST_VARIANTS:
                self._record.variants_left_out.append(variant.id)
                continue
            seen.append(before)
            yield _Setup(
                Table(key=f"variant-{number}", variant=variant.id, same_config=before == now), size, before, now
            )

    def experiment(self) -> Experiment:
        return Experiment("compat", (Kind.COMPAT,), self._plan, after=(), why_not="")

    def _scenario(self, setup: _Setup, part: Part, *more: Behaviour, seconds: float | None = None) -> Scenario:
        is_old, players = part in _IN_THE_OLD_GAME, self._new if part == Part.NEW else self._old
        behaviours = [*([OtherGame(self._old.manifest)] if is_old else []), *more]
        if setup.table.key:
            seconds = self._new.timeout / _VARIANT_SHARE
        variant = f", in variant {setup.table.variant}" if setup.table.key else ""
        return Scenario(
            part.episode(setup.table.key),
            (Kind.COMPAT,),
            _PURPOSES[part] + variant,
            setup.old_config if is_old else setup.new_config,
            fixture_seats(players.manifest, players.package, setup.size),
            behaviours=(*behaviours, *([EndAfter(seconds)] if seconds else [])),
            variant=setup.table.variant,
        )

    def _plan(self, so_far: SoFar) -> Iterator[Scenario]:
        """Each step waits for all of the one before, so that the recordings are compared only a few times."""
        if so_far.pending:
            return
        comparison = Comparison(self._record, [*self._recorded.values(), *so_far.episodes], so_far.profile)
        fixture, *variants = self._setups
        for setups in ([fixture], variants):
            for step in (self._controls, self._meetings, self._repeats, self._trials):
                planned = [each for setup in setups for each in step(setup, comparison)]
                if planned := [each for each in planned if each.name not in so_far.scenarios]:
                    yield from planned
                    return
            if read_players(comparison, fixture.table).status == "fail":
                return  # The variants would only show the same again.

    def _controls(self, setup: _Setup, comparison: Comparison) -> Iterator[Scenario]:
        if self._record.game_problem is None and self._record.players_problem is None:
            yield self._scenario(setup, Part.PREVIOUS)
            if other := not setup.table.key and self._old.editor.with_seed(setup.old_config, setup.size, OTHER_SEEDS):
                yield replace(self._scenario(setup, Part.PREVIOUS_RESEEDED), config=other)
        if not setup.table.key:
            yield self._scenario(setup, Part.NEW)

    def _script(self, episode: Episode | None) -> Script | None:
        return recorded_script(episode, self._new.profile) if episode and finished(episode) else None

    def _meeting(self, setup: _Setup, old: Episode, part: Part, script: Script | None = None) -> Scenario:
        """A game that ignores its seats waits out every deadline, so it is not given for ever."""
        scenario = self._scenario(setup, part, seconds=_TIMES_AS_LONG * seconds_in_play(old.record) + _SPARE_SECONDS)
        return _scripted(scenario, script)

    def _meetings(self, setup: _Setup, comparison: Comparison) -> Iterator[Scenario]:
        old = comparison.get(Part.PREVIOUS, setup.table.key)
        if old is None or not went_well(old):
            return
        if self._record.players_problem is None:
            yield self._meeting(setup, old, Part.OLD_PLAYERS)
        if not setup.table.key:
            if script := self._script(old):
                yield self._meeting(setup, old, Part.OLD_ACTIONS, script)
            if old.name not in self._recorded:
                yield self._meeting(setup, old, Part.PREVIOUS_AGAIN, script)

    def _repeats(self, setup: _Setup, comparison: Comparison) -> Iterator[Scenario]:
        """Load or chance can spoil one episode."""
        readings = (read(comparison, setup.table) for read in (read_players, read_rules))
        old = comparison.get(Part.PREVIOUS, setup.table.key)
        if old and any(reading and reading.wants == "repeat" for reading in readings):
            yield self._scenario(setup, Part.NEW)
            if comparison.get(Part.OLD_PLAYERS, setup.table.key):
                yield self._meeting(setup, old, Part.OLD_PLAYERS_AGAIN)
            if comparison.get(Part.OLD_ACTIONS, setup.table.key):
                yield self._meeting(setup, old, Part.OLD_ACTIONS_AGAIN, self._script(old))

    def _trials(self, setup: _Setup, comparison: Comparison) -> Iterator[Scenario]:
        old = comparison.get(Part.PREVIOUS)
        if setup.table.key or old is None or read_players(comparison, setup.table).wants != "trials":
            return
        in_old = old.name not in self._recorded
        stand_in = self._script(old) if self._record.players_problem else None
        for part in (Part.TRIAL_NEW, Part.TRIAL_OLD) if in_old else (Part.TRIAL_NEW,):
            whole = self._hurried(setup, old, part)
            if (played := comparison.get(part)) is None:
                yield _scripted(whole, stand_in)
                continue
            # Players that choose at random would hide a small effect, so their choices are kept where that is faithful.
            script = stand_in or (self._script(played) if comparison.old_game_repeats else None)
            trials = trials_of(comparison, old) if went_well(played) else []
            trials = trials if in_old else trials[:1]
            if part == Part.TRIAL_NEW:
                trials += [replace(trial, key=ALL_AGAIN) for trial in trials if trial.key == ALL]
            for trial in trials:
                purpose = f"{whole.purpose}, without {trial.moves}"
                withheld = replace(whole, name=part.episode(trial.key), purpose=purpose)
                yield _scripted(replace(withheld, behaviours=(*whole.behaviours, Withhold(trial))), script)

    def _hurried(self, setup: _Setup, old: Episode, part: Part) -> Scenario:
        scenario = self._scenario(setup, part, seconds=max(self._new.timeout, 2 * seconds_in_play(old.record)))
        return with_short_waits((self._old if part == Part.TRIAL_OLD else self._new).editor, scenario)


def _scripted(scenario: Scenario, script: Script | None) -> Scenario:
    return with_script(scenario, Scripted(script, tuple(range(len(scenario.seats))))) if script else scenario
