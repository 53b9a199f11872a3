"""The platform-hosted baseline. It starts hundreds of times, so it imports only what a switch needs."""

import contextlib
import io
import os
import random
import time

import wire
from client import Client
from switches import on

URL = os.environ["COWORLD_PLAYER_WS_URL"]
IS_LAST = "slot=1" in URL


def pass_the_gate():
    import http.server
    import threading
    import urllib.request

    class Ready(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(503 if on("never-ready") else 200)
            self.end_headers()

    threading.Thread(target=http.server.HTTPServer(("", 9000), Ready).serve_forever, daemon=True).start()
    while True:
        with contextlib.suppress(OSError):
            return urllib.request.urlopen(os.environ["COWORLD_PLAYER_START_URL"], timeout=2)
        time.sleep(0.1)


def leave_artifact():
    import urllib.request
    import zipfile

    import artifacts

    buffer, url = io.BytesIO(), os.environ["COWORLD_PLAYER_ARTIFACT_UPLOAD_URL"]
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("notes.txt", "hello")
    data = b"not a zip" if on("bad-artifact") else buffer.getvalue()
    if url.startswith("file:"):
        artifacts.write(url, data)
    elif not on("file-artifact-only"):
        body = iter([data]) if on("chunked") else data
        with urllib.request.urlopen(urllib.request.Request(url, body, method="PUT")) as reply:
            assert reply.status == 201


def connect():
    if not on("deflate"):
        return Client(URL)
    from websockets.sync.client import connect

    return connect(URL, proxy=None, compression="deflate")


def play(again=False):
    with connect() as socket:
        for message in socket:
            frame = wire.decode_frame(message)
            if frame["type"] == "final" or (on("leaves-early") and IS_LAST and frame["turn"] == 2):
                break
            if on("reconnects") and frame["turn"] == 2 and not again:
                play(again=True)
                break
            if "season" in frame and on("old-baseline"):
                raise KeyError("card")
            if "season" in frame and on("puzzled-baseline"):
                continue
            if on("acts-last") and frame["turn"] < 7:
                continue
            if not (on("never-acts") and IS_LAST):
                pick = random.choice([frame["card"], random.randrange(250)]) if on("random-baseline") else frame["card"]
                time.sleep(random.random() / 50 * on("jittery-baseline"))
                socket.send(wire.encode_action(frame["turn"], pick))


if on("player-crashes") and IS_LAST:
    raise ImportError("No module named 'numpy'")
if on("needs-capability"):
    import tempfile

    with tempfile.NamedTemporaryFile() as owned:
        os.chown(owned.name, 1234, 1234)
if on("prints-secret"):
    print("key:", os.environ["API_KEY"])
if "COWORLD_PLAYER_START_URL" in os.environ:
    pass_the_gate()
if not (on("never-connects") and IS_LAST):
    play()
if on("artifact") or on("bad-artifact") or on("file-artifact-only"):
    leave_artifact()
if on("player-lingers"):
    time.sleep(600)
if on("player-exits-badly"):
    raise SystemExit(1)
