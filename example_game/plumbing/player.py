"""The player process, `python -m plumbing.player NAME`: play one seat with a policy from `game/baseline.py`."""

import json
import logging
import os
import signal
import sys
import time

from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.frames import CloseCode
from websockets.sync.client import ClientConnection, connect

from game.baseline import BASELINES
from plumbing.interface import Policy
from plumbing.wire import REPLACED, encode, log

CONNECT_ATTEMPTS = 5


def play(url: str, policy: Policy) -> None:
    for attempt in range(CONNECT_ATTEMPTS):
        time.sleep(attempt * 0.1)
        try:
            with connect(url, proxy=None, compression=None, max_size=None, ping_timeout=None, close_timeout=1) as game:
                _answer_turns(game, policy)
            return
        except ConnectionClosed as error:
            if error.rcvd and error.rcvd.code in (CloseCode.NORMAL_CLOSURE, CloseCode.GOING_AWAY, REPLACED):
                log("the game released this seat")
                return
            problem = "the connection was lost"
        except InvalidStatus as error:
            problem = f"it answered HTTP {error.response.status_code}"
            if error.response.status_code < 500:
                break
        except (OSError, WebSocketException) as error:
            # Only the kind, because the text may quote the URL and its token.
            problem = type(error).__name__
    sys.exit(f"Cannot reach the game: {problem}.")


def _answer_turns(game: ClientConnection, policy: Policy) -> None:
    while True:
        frame = json.loads(game.recv())
        if frame["type"] == "welcome":
            log(f"playing seat {frame['slot']}")
        elif frame["type"] == "error":
            log(f"turn {frame['turn']} was refused: {frame['message']}")
        elif frame["type"] == "final":
            log(f"final scores {frame['scores']}")
            return
        elif frame["act"]:
            game.send(encode({"turn": frame["turn"], "action": policy(frame["view"])}))


def main() -> None:
    # A container's first process ignores SIGTERM unless it has a handler.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    logging.getLogger("websockets").setLevel(logging.CRITICAL)
    url = os.environ.get("COWORLD_PLAYER_WS_URL")
    if len(sys.argv) != 2 or sys.argv[1] not in BASELINES or not url:
        sys.exit(f"Usage: COWORLD_PLAYER_WS_URL=ws://... python -m plumbing.player {'|'.join(BASELINES)}")
    play(url, BASELINES[sys.argv[1]])


if __name__ == "__main__":
    main()
