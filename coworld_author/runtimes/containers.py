"""The Docker runtime."""

import asyncio
import contextlib
import itertools
import math
import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import docker
from docker.errors import APIError, NotFound
from docker.types import DeviceRequest, LogConfig, Mount

from coworld_author.evidence.folder import Pointer, RunRecord
from coworld_author.evidence.terms import Need
from coworld_author.manifest.settings import Settings
from coworld_author.manifest.source import ManifestSource
from coworld_author.runtimes import engine, images, interface, moving
from coworld_author.runtimes.dialling import watch_dialling
from coworld_author.runtimes.engine import ENGINE_ERRORS, SEE_THE_DOCTOR, explain
from coworld_author.runtimes.forwarding import Forwarder
from coworld_author.runtimes.leases import Lease
from coworld_author.runtimes.networks import HOST_NAME, Network, Networks
from coworld_author.runtimes.registry import capabilities_of
from coworld_author.runtimes.shared_containers import SharedContainers

_T = TypeVar("_T")
_CPU_PERIOD = 100_000
_PUBLISHING_SECONDS = 30
_ENGINE_GONE = "the Docker engine stopped answering. When it is back, `coworld-author clean` removes what was left"
_AUTHOR_FAULTS = ("exec:", "exec format", "executable file", "no command specified", "unable to find user")


class DockerBackend(interface.Backend):
    def __init__(self) -> None:
        self._api = engine.connect()

    def open(self, source: ManifestSource, settings: Settings) -> "DockerRuntime":
        return DockerRuntime(self._api)

    def examine_images(
        self, run: RunRecord, uses: Mapping[str, list[Pointer]], needs: frozenset[Need], say: Callable[[str], None]
    ) -> None:
        images.examine_images(self._api, run, uses, needs, say)

    def default_command(self, image: str) -> list[str] | None:
        return engine.default_command(self._api, image)

    def local_image(self, image_id: str) -> str | None:
        return moving.local_image(self._api, image_id)

    def export_image(self, image_id: str) -> Iterator[bytes]:
        return moving.export_image(self._api, image_id)

    def import_image(self, image_id: str, archive: Path) -> None:
        moving.import_image(self._api, image_id, archive)

    def sweep(self) -> Counter[str]:
        return engine.remove_abandoned(self._api)

    def unswept(self) -> list[str]:
        return [
            f"Docker would not remove the network {name}. If `docker network inspect` shows no container on it, "
            "restart Docker and clean again."
            for name in engine.abandoned_networks(self._api)
        ]

    def close(self) -> None:
        self._api.close()


class DockerRuntime:
    """Runs programs as labelled containers on private networks."""

    name = "docker"
    capabilities = capabilities_of(name)

    def __init__(self, api: docker.APIClient) -> None:
        self.api = api
        self._lease = Lease()
        self._labels = engine.labels_for(self._lease)
        self._serial = itertools.count()
        self._threads = ThreadPoolExecutor(max_workers=32)
        self._name = f"coworld-author-{self._lease.run_id}"
        self.networks = Networks(api, self._name, self._labels)
        self._shared = SharedContainers(self)

    @property
    def harness_bind(self) -> str:
        return self.networks.closed().gateway or interface.LOOPBACK

    @property
    def harness_host(self) -> str:
        return self.networks.closed().gateway or HOST_NAME

    def shared_folder(self, mount_point: str) -> interface.SharedFolder:
        return interface.SharedFolder(self._lease.new_folder(), PurePosixPath(mount_point))

    def listener(self, port: int) -> interface.Listener:
        return interface.Listener("0.0.0.0", port, f"coworld-{next(self._serial)}")

    async def call(self, function: Callable[..., _T], *arguments: Any) -> _T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)

    async def start(
        self, launch: interface.Launch, stdout: interface.LogWriter, stderr: interface.LogWriter
    ) -> interface.Program:
        return await self._shared.start(launch, stdout, stderr) or await self.start_container(launch, stdout, stderr)

    async def start_container(
        self, launch: interface.Launch, stdout: interface.LogWriter, stderr: interface.LogWriter
    ) -> "Container":
        container = Container(self, launch)
        starting = self._threads.submit(self._start, container, stdout, stderr)
        try:
            await asyncio.wrap_future(starting)
        except asyncio.CancelledError:
            # The start goes on in its thread, and nobody would end that game before the run is over.
            starting.add_done_callback(lambda _: self._kill_if_started(container))
            raise
        except ENGINE_ERRORS as error:
            reason = explain(error)
            if isinstance(error, APIError) and any(sign in reason.lower() for sign in _AUTHOR_FAULTS):
                raise interface.StartError(
                    reason.rpartition("container process: ")[2].removesuffix(": unknown")
                ) from None
            raise interface.MachineError(f"Cannot start a container: {reason}.", SEE_THE_DOCTOR) from None
        if container.address:
            await container.stand_in_for_the_engine()
        return container

    def _start(self, container: "Container", stdout: interface.LogWriter, stderr: interface.LogWriter) -> None:
        launch = container.launch
        network = self.networks.closed() if launch.closed else self.networks.open()
        container.id = self._create(launch, network)
        # Attached before it starts, so that no line is lost and the engine stores none.
        output = self.api.attach(container.id, stream=True, demux=True)
        threading.Thread(target=container.watch, args=(output, stdout, stderr), daemon=True).start()
        container.began = time.monotonic()
        self.api.start(container.id)
        container.running.set()
        if network.gateway:
            found = self.api.inspect_container(container.id)
            container.address = (found["NetworkSettings"]["Networks"] or {}).get(network.name, {}).get("IPAddress", "")
            container.pid = found["State"]["Pid"]
        elif launch.listener:
            container.port = self._published_port(container.id, launch.listener.port)

    def _kill_if_started(self, container: "Container") -> None:
        if container.running.is_set():
            with contextlib.suppress(*ENGINE_ERRORS):
                self.api.kill(container.id)

    def _published_port(self, container: str, port: int) -> int | None:
        """None if the container has already ended. Docker Desktop reports a port some time after the start."""
        deadline = time.monotonic() + _PUBLISHING_SECONDS
        while time.monotonic() < deadline:
            found = self.api.inspect_container(container)
            published = (found["NetworkSettings"]["Ports"] or {}).get(f"{port}/tcp") or [{}]
            if outer := int(published[0].get("HostPort") or 0):
                return outer
            if not found["State"]["Running"]:
                return None
            time.sleep(0.05)
        raise interface.MachineError(f"Docker did not publish a port within {_PUBLISHING_SECONDS} s.", "Restart it.")

    def _create(self, launch: interface.Launch, network: Network) -> str:
        limits, folder = launch.limits, launch.folder
        ports: dict[Any, Any] = {inner: (interface.LOOPBACK, outer) for inner, outer in launch.extra_ports.items()}
        if launch.listener:
            ports[launch.listener.port] = (interface.LOOPBACK,)
        host_config = self.api.create_host_config(
            network_mode=network.name,
            port_bindings={} if network.gateway else ports,
            dns=[network.name_server] if network.name_server else None,
            dns_search=["."] if network.name_server else None,
            # With no name server, the engine's name for this machine has to be in the hosts file.
            extra_hosts={HOST_NAME: "host-gateway"} if launch.closed and not network.gateway else None,
            mounts=[Mount(str(folder.inside), str(folder.host), type="bind")] if folder else [],
            log_config=LogConfig(type="none"),
            # A quota, unlike `nano_cpus`, may exceed this machine's cores.
            cpu_period=_CPU_PERIOD if limits.cpus else None,
            cpu_quota=max(1000, int(limits.cpus * _CPU_PERIOD)) if limits.cpus else None,
            mem_limit=limits.memory,
            memswap_limit=limits.memory,
            cap_drop=["ALL"] if launch.confined else None,
            security_opt=["no-new-privileges"] if launch.confined else None,
            device_requests=[DeviceRequest(count=1, capabilities=[["gpu"]])] if limits.gpu else None,
        )
        endpoint = self.api.create_endpoint_config(aliases=[launch.listener.peer_host] if launch.listener else [])
        created = self.api.create_container(
            launch.image,
            name=f"{self._name}-{next(self._serial)}-{launch.label}",
            entrypoint=list(launch.command[:1]) or None,
            command=list(launch.command[1:]) or None,
            environment=dict(launch.env),
            labels=self._labels,
            ports=list(ports),
            host_config=host_config,
            networking_config={"EndpointsConfig": {network.name: endpoint}},
            use_config_proxy=False,
        )
        return str(created["Id"])

    def close(self) -> None:
        # A start that was cancelled still finishes in its thread; wait, so that its container is found.
        self._threads.shutdown(cancel_futures=True)
        self.networks.close()
        with contextlib.suppress(*ENGINE_ERRORS):
            engine.remove_run(self.api, self._lease.run_id)
        self._lease.release()


class Container:
    is_shared = False

    def __init__(self, runtime: DockerRuntime, launch: interface.Launch) -> None:
        self._runtime, self._api, self.launch = runtime, runtime.api, launch
        self._loop = asyncio.get_running_loop()
        self.id = ""
        self.running = threading.Event()
        self.port: int | None = None
        self.direct: tuple[str, int] | None = None
        self.exit: asyncio.Future[interface.Exit] = self._loop.create_future()
        self.address = ""
        """Its address on an internal network."""
        self.pid, self.began, self._ended = 0, 0.0, math.inf
        self._dialled: list[str] = []
        self._forwarders: list[Forwarder] = []

    async def stand_in_for_the_engine(self) -> None:
        """On an internal network, the engine publishes no port and reports no call that it drops."""
        subnet = self._runtime.networks.closed().subnet
        watching = asyncio.create_task(watch_dialling(self.pid, subnet, self._dialled))
        self.exit.add_done_callback(lambda _: watching.cancel())
        for inner, outer in self.launch.extra_ports.items():
            await self._forward(inner, outer)
        if self.launch.listener:
            self.port = await self._forward(self.launch.listener.port, 0)
            self.direct = self.address, self.launch.listener.port

    async def _forward(self, inner: int, outer: int) -> int:
        self._forwarders.append(forwarder := Forwarder(self.address, inner))
        # Its address will be given to another container.
        self.exit.add_done_callback(lambda _: forwarder.stop_listening())
        return await forwarder.open(interface.LOOPBACK, outer)

    def hosts_tried(self) -> list[str]:
        names = self._runtime.networks.names
        return [*(names.asked_by(self.address, self.began, self._ended) if names else ()), *self._dialled]

    def watch(self, output: Any, stdout: interface.LogWriter, stderr: interface.LogWriter) -> None:
        engine.pass_on(output, stdout, stderr)
        if self.running.wait(timeout=120):
            outcome = self._wait()
            self._ended = time.monotonic()
            interface.settle(self._loop, self.exit, outcome)

    def _wait(self) -> interface.Exit:
        removed = interface.Exit(None, lost="something else removed its container")
        try:
            code = self._api.wait(self.id, timeout=None)["StatusCode"]
            if code == 0:
                return interface.Exit(0)
            state = self._api.inspect_container(self.id)["State"]
        except NotFound:
            return removed
        except (*ENGINE_ERRORS, ValueError):
            return interface.Exit(None, lost=_ENGINE_GONE)
        if state["Status"] in ("removing", "dead"):
            return removed
        return interface.exit_of(code, self.launch.folder, out_of_memory=state["OOMKilled"])

    async def memory(self) -> int | None:
        try:
            usage = await self._runtime.call(lambda: self._api.stats(self.id, stream=False, one_shot=True))
        except (*ENGINE_ERRORS, ValueError):
            return None
        counts = (usage.get("memory_stats") or {}).get("stats") or {}
        return counts.get("anon") or counts.get("total_rss") or None  # As cgroups 2 and 1 call it.

    async def terminate(self) -> None:
        await self._signal("SIGTERM")

    async def kill(self) -> None:
        await self._signal("SIGKILL")

    async def _signal(self, name: str) -> None:
        with contextlib.suppress(*ENGINE_ERRORS):  # It has already ended.
            await self._runtime.call(self._api.kill, self.id, name)

    def copy_out(self, name: str, target: Path) -> None:
        assert self.launch.folder
        engine.copy_from_container(self._api, self.id, self.launch.folder.inside / name, target)

    async def remove(self) -> None:
        for forwarder in self._forwarders:
            await forwarder.close()
        with contextlib.suppress(*ENGINE_ERRORS):
            await self._runtime.call(self._remove)

    def _remove(self) -> None:
        if folder := self.launch.folder:
            engine.open_up(self._api, self.id, folder)
            shutil.rmtree(folder.host, ignore_errors=True)
        self._api.remove_container(self.id, force=True, v=True)
