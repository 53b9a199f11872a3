"""An engine that reports no exit must not make a sound player look as if it ran on."""

import asyncio

import pytest

from coworld_author.runtimes.processes import LocalProcess, ProcessRuntime
from tests.support.specimen import certify_specimen, complaints


@pytest.mark.slow
def test_exits_that_are_never_reported_are_a_fault_of_the_machine(tmp_path, monkeypatch):
    start = ProcessRuntime.start

    class Unreported:
        def __init__(self, process: LocalProcess):
            self._process, self.exit = process, asyncio.get_running_loop().create_future()

        def __getattr__(self, name):
            return getattr(self._process, name)

    async def start_unreported(runtime, launch, stdout, stderr):
        process = await start(runtime, launch, stdout, stderr)
        return process if launch.label == "game" else Unreported(process)

    monkeypatch.setattr(ProcessRuntime, "start", start_unreported)
    monkeypatch.setattr("coworld_author.harness.supervisor._DYING_SECONDS", 2)
    monkeypatch.setattr("coworld_author.harness.endings.PLAYER_EXIT_SECONDS", 0.5)
    report = certify_specimen(tmp_path, quick=True)
    assert complaints(report) == {}
    assert "may have frozen" in report.obstacle
