"""Starts one episode with seats left for people."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from coworld_author.analysis.causes import ending_exhibits, ending_text, sentence
from coworld_author.commands.interruption import run_to_the_end
from coworld_author.commands.lineup import Lineup
from coworld_author.commands.model_option import model_for_players, open_model
from coworld_author.commands.preparation import require_playable
from coworld_author.commands.session import Session, failure, output_for
from coworld_author.defaults import DEFAULT_TIMEOUT_SECONDS, require_positive
from coworld_author.errors import UsageError
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.harness.events import Events, Listener
from coworld_author.harness.live import LiveEpisode
from coworld_author.harness.probes import player_path
from coworld_author.harness.scenario import HOSTED, Behaviour, Scenario
from coworld_author.harness.scheduler import Batch
from coworld_author.harness.sidecar.address import address_of
from coworld_author.judge.declaration import Case
from coworld_author.manifest.game_schemas import property_schema
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.settings import load_settings
from coworld_author.manifest.source import load_source
from coworld_author.report.model_use import use_sentences
from coworld_author.runtimes.interface import LOOPBACK
from coworld_author.runtimes.registry import RuntimeChoice
from coworld_author.scenarios.behaviours import Person, Visitor
from coworld_author.scenarios.configs import Config

_JOIN_SECONDS = 3600
_TURN_SECONDS = 600


@dataclass(frozen=True)
class Links:
    seats: Mapping[int, str]
    """The page of each person's seat. Its token is that seat's key."""
    spectator: str


def play(
    path: str | os.PathLike[str] = ".",
    players: Sequence[str] = (),
    *,
    on_ready: Callable[[Links], None],
    seats: Collection[int] = (0,),
    command: Sequence[str] = (),
    variant: str | None = None,
    seed: int | None = None,
    keep_timeouts: bool = False,
    runtime: RuntimeChoice = "auto",
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
    secret_env: Mapping[str, str] | None = None,
    model: str | None = None,
    model_name: str | None = None,
    output_dir: str | os.PathLike[str] | None = None,
    progress: Listener | None = None,
) -> Episode:
    """Return the finished episode, in which people held `seats`. A signal ends it with `KeyboardInterrupt`."""
    require_positive(timeout_seconds=timeout_seconds)
    address = address_of(model, model_name)
    source = load_source(Path(path))
    settings = load_settings(source.project)
    require_playable(Case("run", source, settings))
    assert source.manifest
    if source.manifest.game_hosted:
        raise UsageError(
            "A game-hosted game has no seat that a person could take: it runs its players' files itself.",
            "Play an episode with `coworld-author run`, then watch it with `coworld-author replay`.",
        )
    variant = variant or settings.settings.play.variant
    lineup = Lineup(source, settings, players, runtime, command=command, variant=variant, people=seats)
    config = lineup.config if seed is None else lineup.seeded(seed)
    if seats and not keep_timeouts:
        config = _at_a_persons_pace(source.manifest, lineup, config, Events(progress))

    async def announce(live: LiveEpisode, port: int) -> None:
        origin = f"http://{LOOPBACK}:{port}"
        pages = {slot: origin + player_path("/client/player", slot, live.tokens[slot]) for slot in sorted(seats)}
        on_ready(Links(pages, f"{origin}/client/global"))

    real_model = open_model(source, settings, address)
    session = Session("run", source, settings, output_for(source, output_dir), progress, model=real_model)
    with session.collecting():
        seated, rules = lineup.prepare(session.preparation), replace(HOSTED, relayed=False)
        offer = model_for_players(address, secret_env, session.events)
        behaviours: tuple[Behaviour, ...] = (*map(Person, seats), Visitor(announce), offer)
        named = lineup.named(config, seated)
        scenario = Scenario("play", (Kind.PLAY,), "Played in a browser", named, seated, rules, behaviours, variant)
        run_to_the_end(session.play(session.context(timeout_seconds, secret_env), Batch([scenario]), jobs=1))
    for line in use_sentences(session.run.model_use):
        session.events.say(line)
    session.close_or_raise()
    (episode,) = session.evidence.episodes
    if episode.record.ending != Ending.FINISHED:
        remedy = f"The whole logs are in {episode.folder / 'logs'}."
        raise failure(sentence(ending_text(episode)), remedy, ending_exhibits(episode))
    return episode


def _at_a_persons_pace(manifest: Manifest, lineup: Lineup, config: Config, events: Events) -> Config:
    """Lengthen the waits that were set for programs, as far as the config schema allows."""
    editor, profile, paced = lineup.editor, lineup.profile, config
    if (profile.join_seconds(config) or 0) < _JOIN_SECONDS:
        paced = editor.with_window(config, lineup.size, _JOIN_SECONDS)
    for key, seconds in profile.other_waits(config).items():
        if key not in profile.turn_wait_keys.value or not 0 < seconds < _TURN_SECONDS:
            continue
        schema = property_schema(manifest.game.config_schema, key) or {}
        wanted = _TURN_SECONDS * (profile.per_second(key) or 1)
        most = schema.get("maximum", wanted)
        longer = {**paced, key: min(wanted, most) if isinstance(most, int | float) else wanted}
        paced = longer if editor.fits(longer, lineup.size) else paced
    if changed := [f"{key} = {value:g}" for key, value in paced.items() if config.get(key) != value]:
        events.say(f"Set {' and '.join(changed)}, so that people have time; --keep-timeouts leaves the config alone")
    return paced
