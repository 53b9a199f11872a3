"""An episode may be cancelled while the engine is still starting its game."""

import asyncio
import threading
from unittest.mock import MagicMock

import pytest

from coworld_author.runtimes.containers import DockerRuntime
from coworld_author.runtimes.interface import Launch


def test_a_container_whose_start_was_cancelled_does_not_run_on():
    api, is_starting, may_finish = MagicMock(), threading.Event(), threading.Event()
    api.create_container.return_value = {"Id": "the-game"}
    api.start.side_effect = lambda _: (is_starting.set(), may_finish.wait(30))
    api.containers.return_value = api.networks.return_value = []
    runtime = DockerRuntime(api)

    async def cancel_a_start():
        starting = asyncio.create_task(runtime.start(Launch("game", "image", (), {}), print, print))
        await asyncio.to_thread(is_starting.wait, 30)
        starting.cancel()
        with pytest.raises(asyncio.CancelledError):
            await starting

    asyncio.run(cancel_a_start())
    api.kill.assert_not_called()
    may_finish.set()
    runtime.close()
    api.kill.assert_called_once_with("the-game")
