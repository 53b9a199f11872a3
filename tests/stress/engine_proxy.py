"""A socket in front of the engine's, which can be taken away while the real engine runs on."""

import contextlib
import socket
import tempfile
import threading
from pathlib import Path

from coworld_author.runtimes.engine import engine_address


class EngineProxy:
    def __enter__(self):
        # Not under the test's own folder: a socket's path has room for about 100 bytes.
        self._folder = tempfile.TemporaryDirectory()
        self._path, self._engine = Path(self._folder.name, "engine.sock"), engine_address().partition("://")[2]
        self.address = f"unix://{self._path}"
        self._sockets = [socket.create_server(str(self._path), family=socket.AF_UNIX)]
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, engine = self._sockets[0].accept()[0], socket.socket(socket.AF_UNIX)
                self._sockets += [client, engine]
                engine.connect(self._engine)
                for ends in ((client, engine), (engine, client)):
                    threading.Thread(target=_pump, args=ends, daemon=True).start()

    def vanish(self):
        self._path.unlink(missing_ok=True)
        for end in self._sockets:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()

    def __exit__(self, *_):
        self.vanish()
        self._folder.cleanup()


def _pump(source, target):
    with contextlib.suppress(OSError):
        while chunk := source.recv(1 << 16):
            target.sendall(chunk)
        target.shutdown(socket.SHUT_WR)
