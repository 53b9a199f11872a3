"""A loopback HTTP server whose replies can be made to fail."""

import json
import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import httpx


@dataclass
class Call:
    method: str
    target: str
    headers: dict
    body: dict | bytes | None

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return parse_qs(urlsplit(self.target).query)


@dataclass
class Answer:
    body: object = None
    status: int = 200
    headers: dict = field(default_factory=dict)

    def encoded(self):
        raw = isinstance(self.body, bytes)
        body = self.body if raw else json.dumps(self.body).encode()
        kind = "application/octet-stream" if raw else "application/json"
        headers = {"Content-Type": kind, "Content-Length": len(body), **self.headers}
        return {name: str(value) for name, value in headers.items()}, body


def refusal(status, detail="Refused", **headers):
    return Answer({"detail": detail}, status, {name.replace("_", "-"): value for name, value in headers.items()})


class RefusedError(Exception):
    """Raised anywhere under a route, it becomes that route's refusal."""

    def __init__(self, status, detail):
        self.answer = refusal(status, detail)


@dataclass
class Fault:
    """`answer` replaces the reply to matching calls. With `after`, the call has its effect first.

    `then` is called between the call's effect and its reply.
    """

    pattern: str
    answer: Answer | None = None
    times: float = float("inf")
    after: bool = False
    cut: bool = False
    then: Callable | None = None


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, respond):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond, self.origin = respond, f"http://127.0.0.1:{self.server_address[1]}"
        self.calls, self.faults, self.delay, self.lock = [], [], 0.0, threading.RLock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def fault(self, *arguments, **options):
        self.faults.append(Fault(*arguments, **options))

    def called(self, pattern):
        return [call for call in self.calls if re.search(pattern, f"{call.method} {call.path}")]

    def close(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that hangs up, or is killed, is part of the tests."""

    def answer(self, call):
        with self.lock:
            self.calls.append(call)
            line = f"{call.method} {call.path}"
            fault = next((fault for fault in self.faults if fault.times and re.search(fault.pattern, line)), Fault(""))
            fault.times -= 1
            answer = self.respond(call) if fault.after or not fault.answer else None
        if fault.then:
            fault.then()
        return fault.answer or (answer if isinstance(answer, Answer) else Answer(answer)), fault.cut


def shortcut_to(*servers):
    """A transport that calls these servers with no socket between, for tests that are not about the wire."""

    def answer(request):
        server = next(server for server in servers if str(request.url).startswith(f"{server.origin}/"))
        sent = {name.decode(): value.decode() for name, value in request.headers.raw}
        call = Call(request.method, request.url.raw_path.decode(), sent, json.loads(request.content or "null"))
        reply, cut = server.answer(call)
        assert not cut, "Only a socket can be cut."
        headers, body = reply.encoded()
        return httpx.Response(reply.status, headers=headers, stream=httpx.ByteStream(body))

    return httpx.MockTransport(answer)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = json.loads(sent) if self.headers.get("Content-Type") == "application/json" else sent or None
        call = Call(self.command, self.path, dict(self.headers), body)
        answer, cut = self.server.answer(call)
        time.sleep(self.server.delay)
        headers, body = answer.encoded()
        self.send_response(answer.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if cut else body)
        self.close_connection = cut

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass
