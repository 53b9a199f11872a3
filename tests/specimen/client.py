"""A bare WebSocket client. Importing the library's would cost more CPU than all the rest of an episode."""

import contextlib
import socket
from urllib.parse import urlsplit

_TEXT, _BINARY, _CLOSE, _PING, _PONG = 1, 2, 8, 9, 10
_HEADERS = "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: "


class Client:
    def __init__(self, url):
        address = urlsplit(url)
        self._socket = socket.create_connection((address.hostname, address.port))
        self._stream = self._socket.makefile("rb")
        request = f"GET {address.path}?{address.query} HTTP/1.1\r\nHost: game\r\n{_HEADERS}{'A' * 22}==\r\n\r\n"
        self._socket.sendall(request.encode())
        if b" 101 " not in (status := self._stream.readline()):
            raise ConnectionError(f"the game answered {status!r}")
        while self._stream.readline().strip():
            pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._socket, self._stream:
            self._send(_CLOSE, (1000).to_bytes(2))

    def __iter__(self):
        while len(header := self._stream.read(2)) == 2:
            opcode, size = header[0] & 15, header[1]
            if size > 125:
                size = int.from_bytes(self._stream.read(2 if size == 126 else 8))
            payload = self._stream.read(size)
            if opcode == _CLOSE:
                return
            if opcode == _PING:
                self._send(_PONG, payload)
            else:
                yield payload.decode() if opcode == _TEXT else payload
        raise ConnectionError("the game hung up with no close frame")

    def send(self, message):
        self._send(*((_TEXT, message.encode()) if isinstance(message, str) else (_BINARY, message)))

    def _send(self, opcode, payload):
        """For up to 125 bytes. A mask of zeros leaves them as they are."""
        with contextlib.suppress(OSError):
            self._socket.sendall(bytes([0x80 | opcode, 0x80 | len(payload), 0, 0, 0, 0]) + payload)
