"""A commissioner that schedules nothing."""

import json

from switches import on
from websockets.sync.server import serve


def handle(socket):
    division = json.loads(socket.recv())["divisions"][0]["id"]
    kind = "hello" if on("confused-commissioner") else "schedule_rounds_response"
    socket.send(json.dumps({"type": kind, "rounds": [{"division_id": division, "round_config": {}}]}))


def route(connection, request):
    return connection.respond(200, "ok") if request.path == "/healthz" else None


with serve(handle, "0.0.0.0", 8080, process_request=route) as server:
    server.serve_forever()
