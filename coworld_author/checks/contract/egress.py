"""Whether the game and its players do without outside hosts."""

from collections.abc import Iterator

from coworld_author.analysis.causes import ending_exhibits, ending_text
from coworld_author.analysis.network import fatal_calls, refused_calls
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import OutsideCall
from coworld_author.evidence.terms import Capability, Ending, Kind
from coworld_author.judge.declaration import Case, Outcome, Seen, Skip, Unchecked, check, fail, warn
from coworld_author.judge.model_use import is_a_models_address
from coworld_author.judge.played import Together, why_nothing
from coworld_author.manifest.settings import SETTINGS_NAME

_DECLARE = (
    f"If the call is needed, list the host under `[network] hosts` in {SETTINGS_NAME}, and make it through HTTPS_PROXY."
)
_FOR_PLAYERS = (
    f"Put what it downloads into its image, and call models through COWORLD_LLM_ENDPOINT. {_DECLARE} Hosted, a "
    "policy's hosts are declared with `coworld upload-policy --https-host`."
)
_FIX = f"Put what is downloaded into the image, and call models through COWORLD_LLM_ENDPOINT. {_DECLARE}"


def _left_open(case: Case) -> Skip | None:
    return None if case.settings.network.closed else Skip(f"{SETTINGS_NAME} leaves the network open.")


@check(
    "contract.egress",
    "Nothing needs an outside host",
    why="Hosted players reach only the game, the model and their declared HTTPS hosts. A game may be cut off from "
    "other hosts too.",
    fix=_FIX,
    commands=("certify", "run"),
    on=Together(Kind.ORDINARY),
    unless=_left_open,
)
def egress(case: Case) -> Iterator[Outcome]:
    episodes = [episode for episode in case.episodes if Kind.RETIRED_VARIABLES not in episode.record.kinds]
    fatal = fatal_calls(episodes)
    told: set[tuple[str | None, str]] = set()
    for episode in sorted(
        episodes, key=lambda episode: (episode not in fatal, Kind.ORDINARY not in episode.record.kinds)
    ):
        for call in fatal.get(episode) or refused_calls(episode):
            if (who_and_where := (episode.record.player_at(call.slot), call.host)) not in told:
                told.add(who_and_where)
                yield _fatal(episodes, episode, call) if episode in fatal else _survived(case, episode, call)
    yield _without_calls(case, episodes)


def _tried(episode: Episode, call: OutsideCall) -> str:
    player = episode.record.player_at(call.slot)
    return f"{'The game' if player is None else f'The player {player}'} tried to reach {call.host}"


def _survived(case: Case, episode: Episode, call: OutsideCall) -> Outcome:
    if is_a_models_address(case, episode.record.player_at(call.slot), call.host):
        return Seen(f"{_tried(episode, call)}, and played on without it: see model.reached.")
    remedy = _FIX if call.slot is None else _FOR_PLAYERS
    return warn(f"{_tried(episode, call)}, which hosted may not allow.", remedy, episode=episode.name, slot=call.slot)


def _fatal(episodes: list[Episode], episode: Episode, call: OutsideCall) -> Outcome:
    """The control is an episode that the same player finished with the network open."""
    player = episode.record.player_at(call.slot)
    played_when_open = any(
        other.record.ending == Ending.FINISHED and not other.record.closed and seat.player == player
        for other in episodes
        for seat in other.record.seats
    )
    return (fail if played_when_open else warn)(
        f"{_tried(episode, call)}, and with no way out, {ending_text(episode)}."
        + (" With the network open, it played." if played_when_open else ""),
        _FIX if player is None else _FOR_PLAYERS,
        episode=episode.name,
        slot=call.slot,
        exhibits=ending_exhibits(episode),
    )


def _without_calls(case: Case, episodes: list[Episode]) -> Outcome:
    finished = [episode.record for episode in episodes if episode.record.ending == Ending.FINISHED]
    if any(record.closed for record in finished):
        allowed = sorted({call.host for record in finished for call in record.outside_calls if call.allowed})
        return Seen(f"Declared hosts that were called: {', '.join(allowed)}." if allowed else "")
    if not episodes:
        return why_nothing(case)
    if lacking := case.lacks(Capability.CLOSED_NETWORK):
        return lacking
    if any(value.startswith("secret://") for value in case.manifest.game.runnable.env.values()) and finished:
        return Unchecked("The network stays open for a secret behind a URL; give the secret a file:// URI.")
    return Unchecked("No episode finished with the network closed.")
