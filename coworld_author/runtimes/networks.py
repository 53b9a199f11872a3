"""A run's two Docker networks: an open one, as the official runner has, and one with no way out."""

import contextlib
import socket
import sys
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import docker

from coworld_author.runtimes.engine import ENGINE_ERRORS, explain
from coworld_author.runtimes.interface import LOOPBACK, MachineError
from coworld_author.runtimes.name_server import NameServer

HOST_NAME = "host.docker.internal"


@dataclass(frozen=True)
class Network:
    name: str
    gateway: str = ""
    """Our own address on it, if it is internal. The engine then publishes no port, and we call containers directly."""
    name_server: str | None = None
    subnet: str = ""


class Networks:
    """Each is made when it is first wanted."""

    def __init__(self, api: docker.APIClient, name: str, labels: Mapping[str, str]) -> None:
        self._api, self._name, self._labels = api, name, dict(labels)
        self._lock = threading.RLock()
        self._open: Network | None = None
        self._closed: Network | None = None
        self.names: NameServer | None = None

    def open(self) -> Network:
        with self._lock:
            if self._open is None:
                self._create(self._name)
                self._open = Network(self._name)
            return self._open

    def closed(self) -> Network:
        with self._lock:
            self._closed = self._closed or self._internal() or Network(self.open().name, name_server=LOOPBACK)
            return self._closed

    def _internal(self) -> Network | None:
        """None where the engine lives in a virtual machine or a user namespace: we could not reach into it.

        There, a closed network is the open one with no name server.
        """
        if sys.platform != "linux":
            return None
        name = f"{self._name}-closed"
        subnets = self._create(name, internal=True)["IPAM"].get("Config") or [{}]
        gateway = subnets[0].get("Gateway", "")
        if not is_our_address(gateway):
            return None
        with contextlib.suppress(OSError):
            self.names = NameServer(gateway)
        return Network(name, gateway, gateway if self.names else LOOPBACK, subnets[0]["Subnet"])

    def _create(self, name: str, *, internal: bool = False) -> dict[str, Any]:
        try:
            self._api.create_network(name, labels=self._labels, internal=internal)
            return dict(self._api.inspect_network(name))
        except ENGINE_ERRORS as error:
            raise MachineError(
                f"Cannot create a Docker network: {explain(error)}.", "Try `coworld-author clean`."
            ) from None

    def close(self) -> None:
        if self.names:
            self.names.close()


def is_our_address(address: str) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind((address, 0))
        except OSError:
            return False
    return bool(address)
