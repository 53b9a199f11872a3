"""The game process, `python -m plumbing.server`: serve one episode, save it and exit."""

import asyncio
import logging
import os
import signal
import sys
from typing import Any

from websockets.asyncio.server import serve

from game.rules import Game
from plumbing import artifacts
from plumbing.config import Config, parse_config
from plumbing.episode import Episode
from plumbing.interface import Rules
from plumbing.routes import Routes
from plumbing.seats import Backend, Seats
from plumbing.sockets import PlayerSockets, Viewers
from plumbing.wire import MAX_MESSAGE_BYTES, encode, log

REQUIRED_ENVIRONMENT = ("COGAME_CONFIG_URI", "COGAME_RESULTS_URI", "COGAME_SAVE_REPLAY_URI")


async def host(config: Config, rules: Rules[Any]) -> Episode | None:
    """Play the episode and return it, or return None if a signal ended it first."""
    seats, viewers = Seats(config), Viewers()
    players = PlayerSockets(seats)
    episode = Episode(config, rules, seats, viewers.publish)
    routes = Routes(config.tokens, players, viewers)
    address, port = os.environ.get("COGAME_HOST", "0.0.0.0"), int(os.environ.get("COGAME_PORT", "8080"))
    server = await serve(
        routes.serve_socket,
        address,
        port,
        process_request=routes.answer_http,
        max_size=MAX_MESSAGE_BYTES,
        compression=None,
        # Pings keep proxies from dropping a quiet socket, but a player busy thinking may not answer them.
        ping_timeout=None,
    )
    log(f"listening on {address}:{port} for {len(config.tokens)} seats")
    finished = await _play_until_signal(episode, players, viewers)
    # Not awaited: an idle connection that never sent a request would hold up the exit.
    server.close()
    return episode if finished else None


async def _play_until_signal(episode: Episode, backend: Backend, viewers: Viewers) -> bool:
    playing = asyncio.create_task(episode.play())
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, playing.cancel)
    await asyncio.wait([playing])
    finished = not playing.cancelled()
    if finished:
        # A bug in the rules ends the process here, with its traceback.
        playing.result()
    await asyncio.gather(backend.close(finished=finished), viewers.close(finished=finished))
    return finished


def _save(episode: Episode) -> None:
    # Results go last: once they exist, the platform may stop the game.
    for name, content in (("SAVE_REPLAY", episode.replay()), ("RESULTS", episode.results())):
        method = os.environ.get(f"COGAME_{name}_METHOD", "PUT").upper()
        artifacts.write(os.environ[f"COGAME_{name}_URI"], encode(content).encode(), method)


def _exit_on_sigterm() -> None:
    # A container's first process ignores SIGTERM unless it has a handler.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))


def main() -> None:
    _exit_on_sigterm()
    # The library logs request URLs, which hold tokens, and a traceback for every broken client.
    logging.getLogger("websockets").setLevel(logging.CRITICAL)
    if missing := [name for name in REQUIRED_ENVIRONMENT if not os.environ.get(name)]:
        sys.exit(f"Set {', '.join(missing)}.")
    try:
        config = parse_config(artifacts.read(os.environ["COGAME_CONFIG_URI"]))
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot read the config: {error}")
    episode = asyncio.run(host(config, Game(len(config.tokens), config.seed, config.rules)))
    if episode is None:
        log("stopped by a signal before the end; nothing was saved")
        return
    # Closing the event loop removed the handler.
    _exit_on_sigterm()
    try:
        _save(episode)
    except OSError as error:
        sys.exit(f"Cannot save the episode: {error}")


if __name__ == "__main__":
    main()
