"""The name server of a closed network: it knows no name, and notes who asked for which."""

import contextlib
import socket
import threading
import time
from collections import deque

_HEADER_BYTES = 12
_ADDRESS_QUESTIONS = (b"\x00\x01", b"\x00\x1c")  # A and AAAA
_NO_SUCH_NAME = b"\x81\x83\x00\x01" + bytes(6)
# Libraries look these up to learn their own machine's name.
_LOCAL_SUFFIXES = (".local", ".localdomain", ".localhost", ".docker.internal", ".containers.internal", ".podman")


class NameServer:
    """Making one raises `OSError` for a user who may not take port 53."""

    def __init__(self, address: str) -> None:
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        try:
            self._socket.bind((address, 53))
        except OSError:
            self._socket.close()
            raise
        self._asked: deque[tuple[float, str, str]] = deque(maxlen=4096)
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        with contextlib.suppress(OSError):
            while (received := self._socket.recvfrom(1024))[1]:
                with contextlib.suppress(IndexError):  # It is no question.
                    self._answer(*received)

    def _answer(self, question: bytes, caller: tuple[str, int]) -> None:
        labels, at = [], _HEADER_BYTES
        while size := question[at]:
            labels.append(question[at + 1 : at + 1 + size].decode(errors="replace").lower())
            at += 1 + size
        name = ".".join(labels)
        if question[at + 1 : at + 3] in _ADDRESS_QUESTIONS and "." in name and not name.endswith(_LOCAL_SUFFIXES):
            self._asked.append((time.monotonic(), caller[0], name))
        self._socket.sendto(question[:2] + _NO_SUCH_NAME + question[_HEADER_BYTES : at + 5], caller)

    def asked_by(self, address: str, since: float, until: float) -> list[str]:
        """Addresses are handed out again, so the span of the container's life is needed too."""
        asked = self._asked.copy()
        return list(dict.fromkeys(name for at, caller, name in asked if caller == address and since <= at <= until))

    def close(self) -> None:
        with self._socket, contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # Wakes the thread.
