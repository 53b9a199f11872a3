"""The specimen's pages."""

from switches import on


def page(path):
    """The status and the HTML for a route under /client/."""
    status = 404 if on("no-pages") and path == "/client/global" else 200
    return status, "<!doctype html><title>Specimen</title><p>Specimen</p>"
