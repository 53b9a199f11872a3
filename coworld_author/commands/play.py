"""Starts one episode with seats left for people."""

import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from coworld_author.analysis.causes import ending_exhibits, ending_text, sentence
from coworld_author.commands.interruption import run_to_the_end
from coworld_author.commands.lineup import Lineup
from coworld_author.commands.preparation import RuntimeChoice, require_playable
from coworld_author.commands.session import failure, preparing
from coworld_author.defaults import DEFAULT_TIMEOUT_SECONDS, require_positive
from coworld_author.errors import CannotJudgeError, UsageError
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.output import OutputFolder
from coworld_author.evidence.terms import Ending
from coworld_author.harness.events import Progress
from coworld_author.harness.probes import player_path
from coworld_author.harness.runner import EpisodeRun, LiveGame
from coworld_author.harness.scenario import Scenario
from coworld_author.judge.declaration import Case
from coworld_author.manifest.game_schemas import property_schema
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.settings import load_settings
from coworld_author.manifest.source import load_source
from coworld_author.manifest.waits import other_waits
from coworld_author.runtimes.interface import LOOPBACK
from coworld_author.scenarios.configs import Config

_JOIN_SECONDS = 3600
_TURN_SECONDS = 600
# Not ticks or frames: a game on the wall clock has to keep its pace.
_TURN_TIMEOUT = re.compile(r"(turn|move|action|decision|round|step|player).*(time_?out|deadline)", re.IGNORECASE)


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
    output_dir: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Episode:
    """Return the finished episode, in which people held `seats`. A signal ends it with `KeyboardInterrupt`."""
    require_positive(timeout_seconds=timeout_seconds)
    source, progress = load_source(Path(path)), progress or Progress()
    settings = load_settings(source.project)
    require_playable(Case("run", source, settings))
    assert source.manifest
    if source.manifest.game_hosted:
        raise UsageError(
            "A game-hosted game has no seat that a person could take: it runs its players' files itself.",
            "Play an episode with `coworld-author run`, then watch it with `coworld-author replay`.",
        )
    lineup = Lineup(source.manifest, settings.settings.game, players, command=command, variant=variant, people=seats)
    lineup.require_runtime(runtime)
    config = lineup.config if seed is None else lineup.seeded(seed)
    if seats and not keep_timeouts:
        config = _at_a_persons_pace(source.manifest, lineup, config, progress)

    async def announce(game: LiveGame) -> None:
        origin = f"http://{LOOPBACK}:{game.port}"
        pages = {slot: origin + player_path("/client/player", slot, game.tokens[slot]) for slot in sorted(seats)}
        on_ready(Links(pages, f"{origin}/client/global"))

    with (
        OutputFolder(Path(output_dir) if output_dir else None, source.manifest.game.name) as output,
        preparing(source, settings, output.path, progress) as preparation,
    ):
        seated = lineup.prepare(preparation, runtime)
        scenario = Scenario(
            "play",
            ("play",),
            "Played in a browser",
            lineup.named(config, seated),
            seated,
            relayed=False,
            variant=variant,
            seed=lineup.editor.seed_of(config),
        )
        context = preparation.context(timeout_seconds, secret_env)
        progress.began(scenario)
        episode = run_to_the_end(EpisodeRun(scenario, context, output.episode_folder("play"), announce).play())
    if episode.record.ending == Ending.MACHINE_FAULT:
        raise CannotJudgeError(episode.record.detail)
    if episode.record.ending != Ending.FINISHED:
        remedy = f"The whole logs are in {episode.folder / 'logs'}."
        raise failure(sentence(ending_text(episode)), remedy, ending_exhibits(episode))
    return episode


def _at_a_persons_pace(manifest: Manifest, lineup: Lineup, config: Config, progress: Progress) -> Config:
    """Lengthen the waits that were set for programs, as far as the config schema allows."""
    editor, paced = lineup.editor, config
    if (editor.window_seconds(config) or 0) < _JOIN_SECONDS:
        paced = editor.with_window(config, lineup.size, _JOIN_SECONDS)
    for key, seconds in other_waits(manifest, config).items():
        if "." in key or not _TURN_TIMEOUT.search(key) or not 0 < seconds < _TURN_SECONDS:
            continue
        schema = property_schema(manifest.game.config_schema, key) or {}
        wanted = round(_TURN_SECONDS * (config.get(key) or schema["default"]) / seconds)
        most = schema.get("maximum", wanted)
        longer = {**paced, key: min(wanted, most) if isinstance(most, int | float) else wanted}
        paced = longer if editor.fits(longer, lineup.size) else paced
    if changed := [f"{key} = {value:g}" for key, value in paced.items() if config.get(key) != value]:
        progress.say(f"Set {' and '.join(changed)}, so that people have time; --keep-timeouts leaves the config alone")
    return paced
