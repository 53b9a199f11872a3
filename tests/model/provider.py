"""A model's endpoint on loopback, which remembers what it was sent."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(text):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    return {"choices": [choice], "usage": {"prompt_tokens": 11, "completion_tokens": 7}}


class Provider:
    """`routes` maps a path to a function of the body, which gives a JSON answer, or a status, a body and headers."""

    def __init__(self):
        self.seen, self.url = [], ""
        self.routes = {"/v1/chat/completions": self.move}
        self._numbers = iter(range(10**6))

    def move(self, body):
        """Never the same twice, as a model that samples."""
        number = next(self._numbers)
        return completion(json.dumps({"motion": number % 3, "say": f"Reason {number}"}))

    @property
    def posts(self):
        return [body for _, _, body in self.seen if body is not None]

    @contextlib.contextmanager
    def serving(self):
        provider = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                body = json.loads(data) if data else None
                provider.seen.append((self.path, self.headers, body))
                answer = provider.routes.get(self.path, lambda _: (404, b"Not found", {}))(body)
                status, content, headers = answer if isinstance(answer, tuple) else (200, answer, {})
                content = content if isinstance(content, bytes) else json.dumps(content).encode()
                with contextlib.suppress(ConnectionError):
                    self.send_response(status)
                    for name, value in {"Content-Length": len(content), **headers}.items():
                        self.send_header(name, str(value))
                    self.end_headers()
                    self.wfile.write(content)

            do_GET = do_POST = answer

            def log_message(self, *_):
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            self.url = f"http://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            try:
                yield self
            finally:
                server.shutdown()
