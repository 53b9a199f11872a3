"""What the stand-in stores by its content: images, player files and viewer bundles."""

import hashlib
import io
import zipfile

from tests.hosted.wire import Answer, RefusedError, refusal


class Shelf:
    def __init__(self, platform, engine):
        self._platform, self._engine = platform, engine
        self.needs_push = False
        self.images, self.files, self.viewers = {}, {}, set()
        self._awaited = {}

    def routes(self, call):
        body, viewers = call.body, "/v2/coworlds/replay-viewer-bundles"
        return {
            "GET /v2/container_images": lambda: bare_page(call, self._held()),
            "GET /v2/container_images/([^/]+)": lambda key: self.images[key],
            "POST /v2/container_images/upload": lambda: self._offer_image(body["name"], body["client_hash"]),
            "POST /v2/container_images/upload/complete": lambda: refusal(400, "The image was never pushed"),
            "POST /v2/coworlds/player-files/upload": lambda: {"upload_url": self.address_for("player-file", body)},
            f"POST {viewers}/upload": lambda: self._offer_viewer(body),
            f"POST {viewers}/upload/complete": lambda: self._expand_viewer(body["content_hash"]),
        }

    def _held(self):
        if not self.needs_push and self._engine:
            for client_hash in self._engine.api.images(quiet=True):
                self._image("image", client_hash)["status"] = "ready"
        return [image for image in self.images.values() if image["status"] == "ready"]

    def _image(self, name, client_hash):
        for image in self.images.values():
            if image["client_hash"] == client_hash:
                return image
        key = f"img_{next(self._platform.ids)}"
        self.images[key] = {"id": key, "name": name, "version": 1, "client_hash": client_hash, "status": "pending"}
        return self.images[key]

    def _offer_image(self, name, client_hash):
        self._platform.counts["image"] += 1
        image, origin = self._image(name, client_hash), self._platform.storage.origin
        if self.needs_push and image["status"] != "ready":
            push = {"region": "here", "registry": origin.removeprefix("http://"), "repository": name, "tag": "v1"}
            push |= {"image_uri": f"{origin}/{name}:v1", "endpoint_url": origin, "authorization_token": "none"}
            return {"image": image, "pre_signed_info": push}
        image |= {"name": name, "status": "ready"}
        return {"image": image, "pre_signed_info": None}

    def local_image(self, key):
        """The engine's id of an uploaded image."""
        if self.images.get(key, {}).get("status") != "ready":
            raise RefusedError(400, f"Container image {key} has not been uploaded")
        return self.images[key]["client_hash"]

    def address_for(self, kind, offer):
        """Where to put a file, or None if it is here already."""
        if offer["content_hash"] in self.files:
            return None
        path = f"/uploads/{offer['content_hash']}"
        self._awaited[path] = kind, offer
        return self._platform.storage.origin + path

    def receive(self, call):
        if call.path not in self._awaited or "Authorization" in call.headers:
            return refusal(403, "The signature does not match")
        kind, offer = self._awaited[call.path]
        digest = hashlib.sha256(call.body).hexdigest()
        if (digest, len(call.body)) != (offer["content_hash"], offer["size_bytes"]):
            return refusal(400, "The body is not what was announced")
        self.files[digest] = call.body
        self._platform.counts[kind] += 1
        return Answer(b"")

    def file(self, reference):
        digest = reference.removeprefix("sha256:")
        if digest not in self.files:
            raise RefusedError(400, f"The file {reference} has not been uploaded")
        return self.files[digest]

    def _offer_viewer(self, offer):
        digest = offer["content_hash"]
        # One that was put but never expanded is asked for again: only then does the client complete it.
        if digest not in self.viewers:
            self.files.pop(digest, None)
        return {"bundle": f"sha256:{digest}", "upload_url": self.address_for("viewer", offer)}

    def _expand_viewer(self, digest):
        with zipfile.ZipFile(io.BytesIO(self.file(digest))) as bundle:
            self._platform.public |= {f"/viewers/{digest}/{name}": bundle.read(name) for name in bundle.namelist()}
        self.viewers.add(digest)
        return {"bundle": f"sha256:{digest}", "status": "ready"}


def bare_page(call, entries, most=50):
    """A page of a list that is a bare array, continued by a header."""
    start = int(call.query.get("cursor", [0])[0])
    end = start + min(most, int(call.query.get("limit", [most])[0]))
    return Answer(entries[start:end], headers={"X-Next-Cursor": end} if entries[end:] else {})
