"""The stand-in's uploaded Coworlds: who may upload what, the two checks that follow, and secrets."""

import hashlib
import json
from dataclasses import dataclass, field

from packaging.version import Version

from tests.hosted.observatory import NOW, USER, page, summary
from tests.hosted.wire import RefusedError
from tests.standin.shelf import bare_page

STEPS = ("matriculate", "source-resolves", "images-reachable", "fixture-conforms", "smoke-episode")
STEPS += ("results-conform", "replay-present", "replay-loadable", "players-run", "supporting-roles")


@dataclass
class Failure:
    """Why hosted certification fails."""

    step: str = "players-run"
    kind: str = "players_missing"
    detail: str = "A bundled player never connected"
    retryable: bool = False


@dataclass
class Coworld:
    row: dict
    owner: str = USER
    smoke: list = field(default_factory=list)
    failure: Failure | None = None

    @property
    def id(self):
        return self.row["id"]

    @property
    def manifest(self):
        return self.row["manifest"]


class Coworlds:
    def __init__(self, platform):
        self._platform = platform
        self.all, self.secrets = {}, {}
        self.smoke_episodes, self.smoke_error, self.certification_failure = 1, None, None

    def routes(self, call):
        one = "/v2/coworlds/(cow_[^/]+)"
        return {
            "POST /v2/coworlds/upload": lambda: self._upload(call.body["manifest"], call.body.get("visibility")),
            "GET /v2/coworlds/summaries": lambda: bare_page(call, self._summaries()),
            f"GET {one}": lambda key: self._shown(self._visible(key)),
            f"GET {one}/certification": lambda key: self._certification(self._visible(key)),
            f"POST {one}/certification/retry": lambda key: self._retry(self._visible(key)),
            f"GET {one}/episode-requests": lambda key: page(call, list(map(summary, self._visible(key).smoke)), 100),
            f"GET {one}/player-files/([^/]+)": lambda _, digest: self._platform.shelf.files[digest],
            "GET /v2/coworlds/secrets/([^/]+)": self._list_secrets,
            "PUT /v2/coworlds/secrets/([^/]+)/([^/]+)": lambda target, name: self._put_secret(target, name, call.body),
        }

    def add(self, manifest, visibility="public", owner=USER):
        """Hold a version as if it had been uploaded earlier, and had passed."""
        data, game = json.dumps(manifest, sort_keys=True).encode(), manifest["game"]
        row = {"id": f"cow_{next(self._platform.ids)}", "name": game["name"], "version": game["version"]}
        row |= {"visibility": visibility, "manifest": manifest, "size_bytes": len(data), "created_at": NOW}
        row |= {"manifest_hash": f"sha256:{hashlib.sha256(data).hexdigest()}", **self._platform.links()}
        self.all[row["id"]] = Coworld(row, owner)
        return self.all[row["id"]]

    def named(self, name):
        return [each for each in self.all.values() if each.row["name"].replace("-", "_") == name.replace("-", "_")]

    def canonical(self, name):
        """The highest version that has passed both checks."""
        passed = [each for each in self.named(name) if self._has_passed(each)]
        if "canonical" in self._platform.held:
            passed = [each for each in passed if each is not self.named(name)[-1]]
        return max(passed, key=lambda each: Version(each.row["version"]), default=None)

    def _has_passed(self, coworld):
        smoke = all(episode.row["status"] == "completed" for episode in coworld.smoke)
        return smoke and self._certification(coworld)["certified"]

    def _visible(self, key):
        if self.all[key].owner != USER and self.all[key].row["visibility"] == "private":
            raise KeyError("Coworld")
        return self.all[key]

    def _shown(self, coworld):
        return {**coworld.row, "canonical": self.canonical(coworld.row["name"]) is coworld}

    def _summaries(self):
        rows = []
        for coworld in reversed(self.all.values()):
            if coworld.owner == USER or coworld.row["visibility"] == "public":
                row, manifest = self._shown(coworld), coworld.manifest
                roles = ("player", "commissioner", "grader", "diagnoser", "optimizer")
                about = {key: manifest["game"].get(key, "") for key in ("description", "owner")}
                about["variants"] = [{"id": each["id"], "name": each["name"]} for each in manifest.get("variants", ())]
                about["role_counts"] = {role: len(manifest.get(role, ())) for role in roles}
                kept = {key: value for key, value in row.items() if key != "manifest" and not key.endswith("_url")}
                rows.append({**kept, "manifest_summary": about})
        return rows

    def _upload(self, manifest, visibility):
        platform, game = self._platform, manifest["game"]
        platform.counts["coworld"] += 1
        earlier = self.named(game["name"])
        if platform.identity["subject_type"] != "user":
            raise RefusedError(403, "Only a user may upload a Coworld")
        if any(each.owner != USER for each in earlier):
            raise RefusedError(403, f"The Coworld name {game['name']} belongs to another user")
        if any(each.row["version"] == game["version"] for each in earlier):
            raise RefusedError(409, f"Coworld {game['name']} already has a version {game['version']}")
        inherited = earlier[-1].row["visibility"] if earlier else "public"
        if earlier and (inherited, visibility) == ("public", "private"):
            raise RefusedError(409, "A public Coworld cannot be made private")
        self._require_its_parts(manifest)
        coworld = self.add(manifest, visibility or inherited)
        coworld.failure = self.certification_failure
        coworld.smoke = [platform.dispatcher.smoke(coworld, self.smoke_error) for _ in range(self.smoke_episodes)]
        return self._shown(coworld)

    def _require_its_parts(self, manifest):
        shelf, game = self._platform.shelf, manifest["game"]
        for role in (game["runnable"], *manifest["player"]):
            if "file" in role:
                shelf.file(role["file"])
            else:
                shelf.local_image(role["image"])
        if "replay_viewer" in game and game["replay_viewer"]["bundle"].removeprefix("sha256:") not in shelf.viewers:
            raise RefusedError(400, "The replay viewer bundle has not been uploaded")

    def _certification(self, coworld):
        """It plays no episode of its own: it is decided when the smoke episodes have ended, and by them."""
        status, failure = {"coworld_id": coworld.id, "certified": False}, coworld.failure
        states = {episode.row["status"] for episode in coworld.smoke}
        is_held = "certification" in self._platform.held and coworld is self.named(coworld.row["name"])[-1]
        if is_held or states & {"pending", "running"}:
            return status | {"state": "certifying", "transcript_summary": [{"id": STEPS[0], "status": "running"}]}
        for episode in coworld.smoke:
            if episode.row["status"] == "failed":
                failure = failure or Failure("smoke-episode", episode.row["error_type"], episode.row["error"])
        steps = [{"id": step, "status": "pass"} for step in STEPS[: STEPS.index(failure.step) if failure else None]]
        status |= {"completed_at": NOW, "transcript_summary": steps}
        if not failure:
            return status | {"state": "certified", "certified": True}
        steps.append({"id": failure.step, "status": "fail"})
        why = {"kind": failure.kind, "detail": failure.detail, "retryable": failure.retryable}
        why |= {"remediation": "Fix it, and upload a new version.", "documentation_url": self._platform.storage.origin}
        return status | {"state": "failed", "failed_step": failure.step, "failure": why}

    def _retry(self, coworld):
        self._platform.counts["retry"] += 1
        coworld.failure = self.certification_failure
        return self._certification(coworld)

    def _secret_owner(self, target):
        found = self.all.get(target) or self.canonical(target) or next(reversed(self.named(target)), None)
        if not found:
            raise RefusedError(404, f"Coworld {target} not found")
        if found.owner != USER:
            raise RefusedError(403, "Only a Coworld's owner may manage its secrets")
        return found

    def _put_secret(self, target, name, value):
        self._platform.counts["secret"] += 1
        coworld = self._secret_owner(target)
        self.secrets[coworld.row["name"], name] = value or b""
        return next(row for row in self._list_secrets(target) if row["secret_name"] == name)

    def _list_secrets(self, target):
        coworld = self._secret_owner(target)
        return [
            {"coworld_id": coworld.id, "coworld_name": game, "owner_user_id": USER, "secret_name": name}
            | {"size_bytes": len(value), "updated_at": NOW}
            for (game, name), value in self.secrets.items()
            if game == coworld.row["name"]
        ]
