"""The platform-hosted baseline."""

import contextlib
import http.server
import io
import os
import random
import tempfile
import threading
import time
import urllib.request
import zipfile

import artifacts
import wire
from switches import on
from websockets.sync.client import connect

URL = os.environ["COWORLD_PLAYER_WS_URL"]
IS_LAST = "slot=1" in URL


class Ready(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(503 if on("never-ready") else 200)
        self.end_headers()


def pass_the_gate():
    threading.Thread(target=http.server.HTTPServer(("", 9000), Ready).serve_forever, daemon=True).start()
    while True:
        with contextlib.suppress(OSError):
            return urllib.request.urlopen(os.environ["COWORLD_PLAYER_START_URL"], timeout=2)
        time.sleep(0.1)


def leave_artifact():
    buffer, url = io.BytesIO(), os.environ["COWORLD_PLAYER_ARTIFACT_UPLOAD_URL"]
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("notes.txt", "hello")
    data = b"not a zip" if on("bad-artifact") else buffer.getvalue()
    if url.startswith("file:"):
        artifacts.write(url, data)
    elif not on("file-artifact-only"):
        urllib.request.urlopen(urllib.request.Request(url, data, method="PUT"))


def play():
    with connect(URL, proxy=None) as socket:
        for message in socket:
            frame = wire.decode_frame(message)
            if frame["type"] == "final" or (on("leaves-early") and IS_LAST and frame["turn"] == 2):
                return
            if not (on("never-acts") and IS_LAST):
                pick = random.choice([frame["card"], random.randrange(250)]) if on("random-baseline") else frame["card"]
                time.sleep(random.random() / 50 * on("jittery-baseline"))
                socket.send(wire.encode_action(frame["turn"], pick))


if on("player-crashes") and IS_LAST:
    raise ImportError("No module named 'numpy'")
if on("needs-capability"):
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
