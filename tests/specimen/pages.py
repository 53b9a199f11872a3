"""The specimen's pages. Their own switches are read in the browser."""

import os
from pathlib import Path

from switches import on


def page(path):
    """The status and the HTML for a route under /client/."""
    name = {"/client/replay": "viewer.html", "/client/player": "live.html", "/client/global": "live.html"}.get(path)
    if name is None or (on("no-pages") and path == "/client/global"):
        return 404, "<!doctype html><title>Specimen</title><p>No such page</p>"
    html = Path(__file__).with_name(name).read_text(encoding="utf-8")
    return 200, html.replace("$SWITCHES", os.environ.get("SPECIMEN", ""))
