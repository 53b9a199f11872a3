"""What every registered runtime must do, shown with real programs."""

import asyncio
import contextlib
import functools
import os
import socket
import textwrap
from dataclasses import dataclass

import pytest

from coworld_author.errors import UnavailableError
from coworld_author.evidence.folder import RunRecord
from coworld_author.evidence.output import runs_folder
from coworld_author.evidence.terms import Capability
from coworld_author.manifest.settings import load_settings
from coworld_author.manifest.source import load_source
from coworld_author.runtimes.interface import LOOPBACK, Exit, Group, Launch, Limits, Program, StartError
from coworld_author.runtimes.leases import sweep
from coworld_author.runtimes.registry import RUNTIMES, backend_named, capabilities_of
from tests.support.needs import BASE_IMAGE, missing
from tests.support.specimen import write_project

pytestmark = pytest.mark.slow

PRELUDE = "import os, signal, socket, subprocess, sys, time\n"
SERVE = """
    server = socket.create_server(({bind!r}, {port}))
    print("ready")
    while True:
        with server.accept()[0] as caller:
            caller.sendall(b"hello")
"""


@dataclass
class Started:
    program: Program
    stdout: bytearray
    stderr: bytearray

    async def ready(self):
        while b"ready" not in self.stdout:
            assert not self.program.exit.done(), self.stderr
            await asyncio.sleep(0.02)
        return self.program

    async def said(self):
        assert await self.program.exit == Exit(0), self.stderr
        return self.stdout.decode().strip()


class Bench:
    """One runtime, opened as a command opens it."""

    def __init__(self, backend, project):
        self.backend = backend
        source, settings = load_source(project), load_settings(project).settings
        assert backend.refusal(source, settings) is None
        self.runtime = backend.open(source, settings)

    async def start(self, code="", *, command=None, env=None, **launch):
        command = command or ["python", "-Suc", PRELUDE + textwrap.dedent(code)]
        stdout, stderr = bytearray(), bytearray()
        launch = Launch("test", BASE_IMAGE, command, env or {}, **launch)
        return Started(await self.runtime.start(launch, stdout.extend, stderr.extend), stdout, stderr)

    async def output(self, code, **launch):
        return await (await self.start(code, **launch)).said()

    @contextlib.asynccontextmanager
    async def harness(self):
        """Gives a line of code that calls us, and a queue of the calls. A call ends when its caller dies."""
        calls = asyncio.Queue()
        server = await asyncio.start_server(lambda *call: calls.put_nowait(call), self.runtime.harness_bind)
        with contextlib.closing(server):
            address = self.runtime.harness_host, server.sockets[0].getsockname()[1]
            yield f"line = socket.create_connection({address}, 10)", calls


def marked(name):
    return pytest.param(name, marks=[pytest.mark.docker] if Capability.IMAGES in capabilities_of(name) else [])


@pytest.fixture(params=map(marked, RUNTIMES))
def bench(request, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("AUTHORS_OWN", "private")
    if Capability.IMAGES in capabilities_of(request.param):
        request.getfixturevalue("docker_engine")
    try:
        backend = backend_named(request.param)()
    except UnavailableError as error:
        missing(error.message)
    with contextlib.closing(backend):
        bench = Bench(backend, write_project(tmp_path / "project"))
        with contextlib.closing(bench.runtime):
            assert (bench.runtime.name, bench.runtime.capabilities) == (request.param, capabilities_of(request.param))
            yield bench


def in_a_loop(test):
    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(asyncio.wait_for(test(**fixtures), 90))

    return run


async def greeting(port):
    reader, writer = await asyncio.open_connection(LOOPBACK, port)
    with contextlib.closing(writer):
        return await reader.read()


@in_a_loop
async def test_both_streams_arrive_whole_and_apart_before_the_exit_code(bench):
    started = await bench.start(r"""
        sys.stderr.buffer.write(b"\xff err")
        print("x" * 2**20, end="")
        sys.exit(7)
    """)
    assert await started.program.exit == Exit(7)
    assert (started.stdout, started.stderr) == (b"x" * 2**20, b"\xff err")


@in_a_loop
async def test_terminate_can_be_handled_and_kill_cannot(bench):
    code = "signal.signal(signal.SIGTERM, lambda *_: sys.exit(5)); print('ready'); time.sleep(90)"
    handling, killed = [await (await bench.start(code)).ready() for _ in range(2)]
    await handling.terminate()
    await killed.kill()
    assert [await handling.exit, await killed.exit] == [Exit(5), Exit(137)]
    # The harness signals a program without knowing whether it has ended.
    await handling.kill()
    await killed.terminate()


@in_a_loop
async def test_each_program_of_a_group_has_its_own_variables_output_and_exit_code(bench):
    group, code = Group(3), "print(os.environ['N']); sys.stderr.write('e'); sys.exit(int(os.environ['N']))"
    ending = await asyncio.gather(*(bench.start(code, env={"N": n}, group=group) for n in "07"))
    assert [(await one.program.exit, one.stdout, one.stderr) for one in ending] == [
        (Exit(0), b"0\n", b"e"),
        (Exit(7), b"7\n", b"e"),
    ]


@in_a_loop
async def test_a_group_is_killed_together(bench):
    group = Group(2)
    programs = [await (await bench.start("print('ready'); time.sleep(90)", group=group)).ready() for _ in range(2)]
    await asyncio.gather(*(program.kill() for program in programs))
    assert [await program.exit for program in programs] == [Exit(137)] * 2
    await asyncio.gather(*(program.remove() for program in programs))


@pytest.mark.parametrize("command", ["no-such-program", "/etc/passwd"])
@in_a_loop
async def test_a_command_that_cannot_run_is_named(bench, command):
    with pytest.raises(StartError, match=command):
        await bench.start(command=[command])


@in_a_loop
async def test_a_program_has_its_own_variables_and_none_of_ours(bench):
    code = "print(os.environ['GIVEN'], os.environ.get('AUTHORS_OWN'))"
    assert await bench.output(code, env={"GIVEN": "a b=$c"}) == "a b=$c None"


@pytest.mark.parametrize("closed", [False, True])
@in_a_loop
async def test_listeners_that_ask_for_one_port_are_each_reached_by_us_and_by_other_programs(bench, closed):
    listeners = [bench.runtime.listener(8080) for _ in range(2)]
    started = [await bench.start(SERVE.format(**vars(one)), listener=one, closed=closed) for one in listeners]
    servers = [await one.ready() for one in started]
    addresses = [(listener.peer_host, listener.port) for listener in listeners]
    assert len(set(addresses)) == len({server.port for server in servers}) == 2
    assert [await greeting(server.port) for server in servers] == [b"hello"] * 2
    code = f"print(*(socket.create_connection(a).recv(5) for a in {addresses}))"
    assert await bench.output(code, closed=closed) == "b'hello' b'hello'"


@pytest.mark.parametrize("closed", [False, True])
@in_a_loop
async def test_an_extra_port_is_published_on_our_loopback(bench, closed):
    with socket.create_server((LOOPBACK, 0)) as free:
        port = free.getsockname()[1]
    code = SERVE.format(bind=bench.runtime.listener(0).bind, port=port)
    started = await bench.start(code, extra_ports={port: port}, closed=closed)
    assert (await started.ready()).port is None
    assert await greeting(port) == b"hello"


@in_a_loop
async def test_a_folder_is_shared_both_ways_and_private_files_can_be_copied_out_and_removed(bench, tmp_path):
    folder = bench.runtime.shared_folder("/coworld")
    (folder.host / "config").write_text("ours")
    code = f"""
        os.chdir({str(folder.inside)!r})
        os.umask(0o077)
        os.mkdir("private")
        for name in ("results", "private/notes"):
            print(open("config").read(), "and theirs", file=open(name, "w"), flush=True)
    """
    started = await bench.start(code, folder=folder)
    await started.said()
    assert (folder.host / "results").stat().st_mode & 0o777 == 0o600
    started.program.copy_out("results", tmp_path / "copy")
    assert (tmp_path / "copy").read_text() == "ours and theirs\n"
    assert (tmp_path / "copy").stat().st_uid == os.getuid()
    await started.program.remove()
    assert not folder.host.exists()


@pytest.mark.parametrize(
    ("ending", "detached"), [("exits", False), ("is killed", False), ("is killed", True), ("exits, then close", True)]
)
@in_a_loop
async def test_children_end_with_the_program(bench, ending, detached):
    async with bench.harness() as (call, calls):
        started = await bench.start(f"""
            signal.signal(signal.SIGTERM, lambda *_: sys.exit())
            if os.fork() == 0:
                if {detached}:
                    os.setsid()
                {call}
            time.sleep(300)
        """)
        child, line = await calls.get()
        await (started.program.kill() if ending == "is killed" else started.program.terminate())
        await started.program.exit
        if ending == "exits, then close":
            bench.runtime.close()
        with contextlib.closing(line):
            assert await child.read() == b""


@in_a_loop
async def test_a_sweep_spares_a_live_runtime_and_closing_leaves_nothing(bench):
    listener, folder = bench.runtime.listener(8080), bench.runtime.shared_folder("/coworld")
    program = await (await bench.start(SERVE.format(**vars(listener)), listener=listener, folder=folder)).ready()
    with pytest.raises(StartError):
        await bench.start(command=["no-such-program"])
    sweep([bench.backend])
    assert (await greeting(program.port), folder.host.exists()) == (b"hello", True)
    bench.runtime.close()
    assert (await program.exit).code != 0
    with pytest.raises(ConnectionError):
        await greeting(program.port)
    assert list((runs_folder().parent / "scratch").iterdir()) == []


async def runs_images(bench, tmp_path):
    run = RunRecord(command="certify")
    bench.backend.examine_images(run, {BASE_IMAGE: [["game"]]}, frozenset(), print)
    return {
        await bench.output(f"print(os.path.exists({str(tmp_path)!r}))") == "False",
        bool(run.images and run.images[0].id),
        bench.backend.default_command(BASE_IMAGE) is not None,
    }


async def limits_memory(bench, tmp_path):
    started = await bench.start("print(len(b'x' * 2**27)); time.sleep(0.1)", limits=Limits(memory=2**25))
    ended = await started.program.exit
    return {ended.out_of_memory, ended.code == 137, not started.stdout}


async def is_the_first_process(bench, tmp_path):
    started = await bench.start("print(os.getpid()); os.kill(os.getpid(), signal.SIGTERM)")
    code = (await started.program.exit).code
    assert code in (0, 143)
    return {started.stdout == b"1\n", code == 0}


async def has_its_own_network(bench, tmp_path):
    with socket.create_server((LOOPBACK, 0)) as ours:
        started = await bench.start(f"socket.create_server({ours.getsockname()})")
        return {await started.program.exit == Exit(0), b"Address already in use" not in started.stderr}


async def reaches_the_harness(bench, tmp_path):
    async with bench.harness() as (call, calls):
        started = await bench.start(f"{call}; line.sendall(b'hello')")
        if await started.program.exit != Exit(0):
            return {False}
        reader, writer = await calls.get()
        with contextlib.closing(writer):
            return {await reader.read() == b"hello"}


async def closes_the_network(bench, tmp_path):
    listener = bench.runtime.listener(8080)
    await (await bench.start(SERVE.format(**vars(listener)), listener=listener)).ready()
    code = f"print(socket.create_connection({(listener.peer_host, listener.port)}, 3).recv(5))"
    assert await bench.output(code) == "b'hello'"
    return {await (await bench.start(code, closed=True)).program.exit != Exit(0)}


async def shares_a_container(bench, tmp_path):
    """Each container has a host name of its own."""
    code, group = "print(socket.gethostname())", Group(2)
    started = [await bench.start(code, group=group) for _ in range(2)]
    said = {await one.said() for one in started}
    is_one_container = len(said) == 1 and said != {socket.gethostname()}
    return {is_one_container, *(one.program.is_shared for one in started)}


# Each gives the signs that it saw, which must agree.
TRIALS = {
    Capability.IMAGES: runs_images,
    Capability.MEMORY_LIMITS: limits_memory,
    Capability.FIRST_PROCESS: is_the_first_process,
    Capability.OWN_NETWORK: has_its_own_network,
    Capability.CLOSED_NETWORK: closes_the_network,
    Capability.SHARING: shares_a_container,
    Capability.RELAY: reaches_the_harness,
}


@pytest.mark.parametrize("capability", Capability)
@in_a_loop
async def test_a_capability_holds_exactly_where_it_is_declared(bench, tmp_path, capability):
    assert await TRIALS[capability](bench, tmp_path) == {capability in bench.runtime.capabilities}
