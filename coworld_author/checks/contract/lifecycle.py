"""Whether the game starts, finishes and ends as the platform needs."""

import re
from collections.abc import Iterator
from functools import partial

from coworld_author.analysis.causes import (
    crash_remedy,
    ending_exhibits,
    ending_text,
    exit_text,
    game_log,
    never_joined,
    sentence,
    size_text,
    who,
)
from coworld_author.analysis.seed_faults import has_made_up_config
from coworld_author.evidence.episode import REPLAY, RESULTS, Episode
from coworld_author.evidence.episode_record import OFFICIAL_WAIT_SECONDS
from coworld_author.evidence.terms import Capability, Ending, Kind
from coworld_author.judge import played
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Skip, Unchecked, check, fail, warn
from coworld_author.judge.wording import sentences

_OFFICIAL_REFUSAL = "That is sound, but the official certify and upload will time out."

_VIEWER_LEFT = "A viewer had hung up on /global, as the platform's does in every episode: allow for that."
_SIGPIPE = 141
_CLOSED_SOCKET = re.compile(r"closed|disconnect|broken ?pipe|EPIPE|reset by peer", re.IGNORECASE)
# Their endings are judged by the checks that they were played for.
_JUDGED_ELSEWHERE = {Kind.VARIANT, Kind.ROSTER, Kind.SEED_TRIAL}
_playing_check = partial(
    check, commands=played.PLAYING, on=played.EveryEpisode(Kind.SMOKE), step="smoke-episode", stops="play"
)
_smoke_check = partial(check, commands=played.CERTIFYING, on=played.Episodes(Kind.SMOKE), step="smoke-episode")


def never_started(episode: Episode) -> bool:
    record = episode.record
    return record.ending in (Ending.NOT_STARTED, Ending.UNHEALTHY) or (
        record.ending == Ending.GAME_EXITED and not record.healthy_at
    )


def is_fixture_play(episode: Episode) -> bool:
    return played.is_ordinary(episode) and _JUDGED_ELSEWHERE.isdisjoint(episode.record.kinds)


@_playing_check(
    "contract.starts",
    "The game starts and reports healthy",
    why="Nothing is seated until /healthz answers 200 on COGAME_HOST:COGAME_PORT.",
    fix="Read the config from COGAME_CONFIG_URI, listen on COGAME_HOST and COGAME_PORT, and answer /healthz with 200.",
)
def starts(case: Case, episode: Episode) -> Iterator[Outcome]:
    record = episode.record
    if not _JUDGED_ELSEWHERE.isdisjoint(record.kinds) or record.game.out_of_memory:
        return
    if never_started(episode):
        remedy = "`run` replaces the image's entrypoint: give one item per argument, the program first."
        yield fail(
            sentence(ending_text(episode)),
            remedy if record.game.start_error else crash_remedy(episode),
            location=case.source.locate("game", "runnable", "run") if record.game.start_error else None,
            episode=episode.name,
            exhibits=[game_log(episode)],
            official_refuses=played.is_smoke(episode),
        )
    elif record.healthy_at is not None:
        yield Seen()
    elif record.ending == Ending.FINISHED and played.is_smoke(episode) and record.game.stopped_by_us is False:
        yield warn(
            "The game finished and exited before /healthz could be asked. The official certify and upload race such "
            "a game, and call it unhealthy when they lose.",
            "Keep serving for a few seconds after the results, or until SIGTERM.",
            episode=episode.name,
            official_refuses=True,
        )


@_playing_check(
    "contract.finishes",
    "An ordinary episode ends with results and a replay",
    why="Hosted, an episode ends when both files exist. One that never gets there is lost at the time limit.",
    fix="Write the replay to COGAME_SAVE_REPLAY_URI and the results to COGAME_RESULTS_URI when play ends. If the game "
    "is only slow and quiet, raise --timeout-seconds.",
)
def finishes(case: Case, episode: Episode) -> Iterator[Outcome]:
    record = episode.record
    if not is_fixture_play(episode):
        return
    if record.ending == Ending.FINISHED:
        yield Seen()
    elif (
        record.ending in (Ending.PLAYER_CRASHED, Ending.OUT_OF_TIME)
        or never_started(episode)
        or record.game.out_of_memory
    ):
        yield played.did_not_finish(episode)
    elif never_joined(episode):
        yield Blocked("players.act")
    elif any(played.was_wrongly_refused(case, seat) for seat in record.seats):
        yield Blocked("contract.valid-token")
    else:
        declared = record.ending == Ending.DECLARED_FAILURE
        yield fail(
            sentence(ending_text(episode)),
            "Mend the player that was named, or the rule that failed it." if declared else _remedy(episode),
            episode=episode.name,
            exhibits=ending_exhibits(episode),
            official_refuses=played.is_smoke(episode),
        )


def _remedy(episode: Episode) -> str:
    """Empty, for the check's own, when nothing crashed."""
    record, remedy = episode.record, crash_remedy(episode)
    hung_up = record.game.exit_code == _SIGPIPE or _CLOSED_SOCKET.search(game_log(episode).text)
    if record.game.crashed and record.viewer_left_at is not None and hung_up:
        return sentences(remedy, _VIEWER_LEFT)
    return remedy


@_smoke_check(
    "contract.exits",
    "The game exits with status 0 after its episode",
    why="The official runner waits for a platform-hosted game to exit, although hosted play does not.",
    fix="Once the files are written and the last frames are sent, exit with status 0.",
)
def exits(case: Case, episode: Episode) -> Iterator[Outcome]:
    game = episode.record.game
    if episode.record.ending != Ending.FINISHED:
        yield played.did_not_finish(episode)
    elif game.crashed:
        yield fail(
            f"The game wrote its files, then {exit_text(game)}.",
            crash_remedy(episode),
            episode=episode.name,
            exhibits=[game_log(episode)],
            official_refuses=not case.game_hosted,
        )
    elif not game.stopped_by_us:
        yield Seen()
    elif case.game_hosted:
        yield Skip("A game-hosted game may go on serving after its results.")
    else:
        yield warn(
            f"The game went on serving after its results. {_OFFICIAL_REFUSAL}",
            episode=episode.name,
            official_refuses=True,
        )


@_smoke_check(
    "contract.fixture-length",
    "The fixture fits the official runner's wait",
    why="The official runner gives the certification episode 60 s, and upload repeats that run.",
    fix="Shorten certification.game_config, or give `--timeout-seconds` to `coworld certify` and `upload-coworld`.",
)
def fixture_length(case: Case, episode: Episode) -> Iterator[Outcome]:
    record = episode.record
    if record.ending not in (Ending.FINISHED, Ending.OUT_OF_TIME):
        yield played.did_not_finish(episode)
        return
    waited_for_exit = not case.game_hosted and not record.game.stopped_by_us
    end = (record.game.exited_at if waited_for_exit else record.ended_at) or 0
    seconds = max(0, end - (record.seated_at or 0))
    if seconds > OFFICIAL_WAIT_SECONDS:
        yield warn(
            f"The fixture took {seconds:.0f} s. {_OFFICIAL_REFUSAL}"
            if record.ending == Ending.FINISHED
            else f"The fixture had not ended after {seconds:.0f} s. The official certify and upload will time out.",
            location=case.source.locate("certification", "game_config"),
            episode=episode.name,
            official_refuses=True,
        )
    else:
        yield Seen(f"It took {seconds:.1f} s.") if record.ending == Ending.FINISHED else played.did_not_finish(episode)


@_playing_check(
    "contract.memory",
    "Nothing runs out of memory",
    why="Hosted, a game is killed at its declared memory limit. The official runner also kills any container at its "
    "request, or at 1 GiB.",
    fix="Use less memory, or raise `resources.limits.memory`.",
    on=played.Together(Kind.SMOKE),
    capabilities={Capability.MEMORY_LIMITS},
)
def memory(case: Case) -> Iterator[Outcome]:
    episodes, gaps = played.episodes_of(case)
    yield from gaps
    if episodes and case.evidence:
        for episode in case.evidence.attempts:
            has_its_own_check = played.has_wrong_moves(episode) or played.has_model_trouble(episode)
            if not (has_its_own_check or has_made_up_config(episode) or Kind.COMPAT in episode.record.kinds):
                yield from _memory_outcomes(case, episode)
        if not any(episode.record.ending == Ending.FINISHED for episode in episodes):
            yield Unchecked("No episode finished.")


def _memory_outcomes(case: Case, episode: Episode) -> Iterator[Outcome]:
    record = episode.record
    programs = [("The game", None, record.game), *((who(seat), seat.slot, seat.program) for seat in record.seats)]
    if RESULTS in record.files and REPLAY in record.files:
        yield Seen()
    for name, slot, program in programs:
        if program is None or not program.out_of_memory:
            continue
        limit = size_text(program.memory_limit or 0)
        if program.memory_limit_declared:
            yield fail(
                f"{name} was killed at its declared memory limit of {limit}.",
                location=case.source.locate("game", "runnable", "resources", "limits", "memory"),
                episode=episode.name,
                official_refuses=played.is_smoke(episode),
            )
        else:
            yield warn(
                f"{name} needs more than {limit} of memory, which it has not requested. Hosted sets no such ceiling"
                + (", but the official certify and upload do." if played.is_smoke(episode) else "."),
                "Declare what it needs in `resources.requests.memory`.",
                episode=episode.name,
                slot=slot,
                official_refuses=played.is_smoke(episode),
            )
