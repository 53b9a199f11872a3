"""A stand-in for the Observatory API on loopback, with a second origin for public files.

Its state is plain data, which a test edits to plant a fault. `test_official_client.py` keeps it honest.
"""

import copy
import gzip
import json
import mimetypes
import re
import uuid
from dataclasses import dataclass, field
from itertools import count, cycle
from urllib.parse import quote, unquote

from tests.hosted.played import IMAGE, IMAGE_ID
from tests.hosted.wire import Answer, Server, refusal

TOKEN = "usr_5f2c9d0b7a1e4c68b3d4"
COW = "cow_00000000-0000-4000-8000-000000000001"
OTHER_COW = "cow_00000000-0000-4000-8000-000000000002"
LEAGUE = "league_00000000-0000-4000-8000-000000000003"
NOW = "2026-09-01T10:00:00Z"
PAGE = 2

_BODY_KEYS = {"coworld_id", "variant_id", "roster", "num_episodes", "game_config_overrides", "private", "notes"}


def combined_log(game, sidecar=""):
    sections = {"coworld-init-config": "", "llm-sidecar": sidecar, "game": game, "worker": ""}
    return "\n\n".join(f"===== container: {name} =====\n{text.encode()!r}" for name, text in sections.items()).encode()


@dataclass
class Episode:
    row: dict
    artifacts: dict
    seat_logs: dict
    """By slot, for the caller's own seats; None where the platform kept no log."""
    seat_artifacts: dict = field(default_factory=dict)
    sealed: bool = True
    polls_left: int = 0

    @property
    def shown(self):
        running = {"status": "running", "scores": [], "participant_scores": [], "replay_url": None}
        return {**self.row, **running} if self.polls_left else self.row

    def score(self, *scores):
        """Set the results and the row alike."""
        self.artifacts["results"] = json.dumps({**json.loads(self.artifacts["results"]), "scores": scores}).encode()
        self.row["participant_scores"] = [{"position": slot, "score": score} for slot, score in enumerate(scores)]
        by_policy = {}
        for policy, score in zip(self.row["policy_version_ids"], scores, strict=False):
            by_policy.setdefault(policy, []).append(score)
        self.row["scores"] = [{"policy_version_id": key, "score": sum(s) / len(s)} for key, s in by_policy.items()]

    def log(self, game, sidecar=""):
        self.artifacts["logs"] = combined_log(game, sidecar)

    def status(self, slot, **status):
        self.artifacts["player-status"] = json.dumps({"players": [{"slot": slot, **status}]}).encode()

    def fail(self, error_type, error="It went wrong", **row):
        self.row |= {"status": "failed", "error_type": error_type, "error": error, "replay_url": None, **row}
        self.row |= {"scores": [], "participant_scores": []}
        self.artifacts = {"logs": self.artifacts["logs"]}


@dataclass
class Request:
    detail: dict
    episodes: list

    @property
    def id(self):
        return self.detail["id"]

    def shown(self):
        rows = [episode.shown for episode in self.episodes]
        kinds = ("pending", "submitted", "running", "completed", "failed")
        counts = {f"{kind}_count": sum(row.get("status") == kind for row in rows) for kind in kinds}
        status = "running" if counts["running_count"] else "failed" if counts["failed_count"] else "completed"
        return {"status": status, "episode_count": len(rows), **counts, "episodes": rows, **self.detail}


class Observatory:
    def __init__(self, played):
        self._played, self._ids = played, (str(uuid.UUID(int=number, version=4)) for number in count(100))
        self.api, self.storage = Server(self._answer), Server(self._serve_file)
        self.url = f"{self.api.origin}/api"
        self.requests, self.episodes, self.by_key, self.public = {}, {}, {}, {}
        self.polls_per_episode = 0
        links = ("forum_markdown", "wiki_markdown", "documentation", "certification_status", "certification_transcript")
        self.release = {"id": COW, "name": "tally", "version": "1.2.0", "visibility": "public", "canonical": True}
        self.release |= {"manifest": played.uploaded_manifest(), "manifest_hash": "sha256:0", "size_bytes": 1}
        self.release |= {f"{link}_url": f"{self.storage.origin}/{link}" for link in links}
        self.certification = {"coworld_id": COW, "state": "certified", "certified": True, "completed_at": NOW}
        self.league = {"id": LEAGUE, "name": "Tally", "game": {"coworld_name": "tally", "coworld_id": COW}}
        self.owner_status = {"credits": {"pool_credits": 40}}
        self.image = {"id": IMAGE, "client_hash": IMAGE_ID}
        self.other_images = [{"id": f"img_{n}", "client_hash": None, "public_image_uri": None} for n in range(PAGE)]
        self.smoke = [self._episode(played.unseeded[0], ["coworld-smoke:v1"] * 2) for _ in range(5)]
        self.viewer_files = {path.name: path.read_bytes() for path in played.bundle.iterdir()}

    def close(self):
        self.api.close()
        self.storage.close()

    def publish(self):
        """As the platform does once it has mirrored a public release's images."""
        digest, manifest = "sha256:" + "9f" * 32, self.release["manifest"]
        self.image |= {"image_digest": digest, "public_image_uri": f"mirror.test/tally@{digest}"}
        for role in (manifest["game"]["runnable"], *manifest["player"]):
            role["image"] = self.image["public_image_uri"]

    def add_request(self, *, seeded=False, episodes=None, policies=("steady:v1", "steady:v1"), variant="standard"):
        folders = cycle(self._played.seeded if seeded else self._played.unseeded)
        detail = {"id": f"xreq_{next(self._ids)}", "requester_user_id": "user-1", "created_at": NOW}
        detail |= {"coworld_id": COW, "coworld_name": "tally", "coworld_version": "1.2.0", "variant_id": variant}
        children = [self._episode(next(folders), policies) for _ in range(episodes or (2 if seeded else 3))]
        self.requests[detail["id"]] = Request(detail, children)
        return self.requests[detail["id"]]

    def _episode(self, folder, policies):
        job, versions = next(self._ids), [str(uuid.uuid5(uuid.NAMESPACE_URL, policy)) for policy in policies]
        participants = [
            {"position": slot, "kind": "policy", "policy_version_id": version, "policy_id": version, "is_filler": False}
            | {"policy_name": policy.partition(":v")[0], "version": int(policy.partition(":v")[2])}
            for slot, (policy, version) in enumerate(zip(policies, versions, strict=True))
        ]
        row = {"id": f"ereq_{job}", "requester_user_id": "user-1", "status": "completed", "coworld_id": COW}
        row |= {"job_id": job, "episode_id": job, "policy_version_ids": versions, "participants": participants}
        row |= {"created_at": NOW, "running_at": NOW, "completed_at": "2026-09-01T10:00:42Z", "cost_usd": 0.001}
        row |= {"game_config": copy.deepcopy(self.release["manifest"]["variants"][0]["game_config"])}
        row |= {"replay_url": f"{self.storage.origin}/replays/{job}.replay"}
        artifacts = {"results": (folder / "results.json").read_bytes(), "replay": (folder / "replay").read_bytes()}
        logs = {slot: (folder / f"logs/policy_agent_{slot}.log").read_bytes() for slot in range(len(policies))}
        episode = self.episodes[row["id"]] = Episode(row, artifacts, logs, polls_left=self.polls_per_episode)
        episode.score(*json.loads(artifacts["results"])["scores"])
        episode.log((folder / "logs/game.stdout.log").read_text())
        self.public[f"/replays/{job}.replay"] = gzip.compress(artifacts["replay"])
        return episode

    def _serve_file(self, call):
        name = call.path.removeprefix("/viewer/")
        if name in self.viewer_files:
            return Answer(self.viewer_files[name], headers={"Content-Type": mimetypes.guess_type(name)[0]})
        return self.public.get(call.path, refusal(404))

    def _answer(self, call):
        path = call.path.removeprefix("/api/observatory")
        if path == call.path:
            return Answer(b"<html>Not found</html>", 404)
        known = call.headers.get("Authorization") == f"Bearer {TOKEN}"
        if path == "/whoami":
            user = {"user_email": "author@example.org", "subject_type": "user", "owner_user_id": "user-1"}
            return user if known else {"user_email": "", "subject_type": "anonymous"}
        if not known:
            return refusal(401, "Log in")
        episode = "GET /v2/episode-requests/([^/]+)"
        routes = {
            "GET /usage/me/credits": lambda: {"status": {"balance_credits": 120.5}},
            f"GET /v2/coworlds/{COW}": lambda: self.release,
            f"GET /v2/coworlds/{COW}/certification": lambda: self.certification,
            f"GET /v2/coworlds/{COW}/episode-requests": lambda: _page(call, list(map(_summary, self.smoke))),
            "POST /v2/coworlds/replays/session": lambda: self._session(call.body),
            f"GET /v2/container_images/{IMAGE}": lambda: self.image,
            "GET /v2/container_images": lambda: _page(call, [*self.other_images, self.image]),
            "GET /v2/leagues": lambda: [self.league],
            f"GET /v2/leagues/{LEAGUE}": lambda: self.league,
            f"GET /v2/leagues/{LEAGUE}/owner-status": lambda: self.owner_status,
            "POST /v2/experience-requests": lambda: self._create(call.body),
            "GET /v2/experience-requests/([^/]+)": self._poll,
            "GET /v2/experience-requests/([^/]+)/episodes": lambda key: self.requests[key].shown()["episodes"],
            "GET /v2/episode-requests": lambda: self._progress(call),
            "GET /v2/episode-requests/download-manifest": lambda: {**_page(call, []), "unavailable_ids": []},
            episode: lambda key: self.episodes[key].shown,
            f"{episode}/artifacts/([^/]+)": lambda key, kind: self.episodes[key].artifacts[kind],
            f"{episode}/policy-artifacts": lambda key: _owned(self.episodes[key]),
            f"{episode}/([^/]+)/policy-(logs|artifact)/(\\d+)": self._seat_file,
        }
        for pattern, respond in routes.items():
            if match := re.fullmatch(pattern, f"{call.method} {path}"):
                try:
                    return respond(*map(unquote, match.groups()))
                except KeyError as error:
                    return refusal(404, f"No {error.args[0]} found for {match[1] if match.groups() else path}")
        return refusal(404, "Not Found")

    def _create(self, body):
        key = body.get("idempotency_key") or next(self._ids)
        if body.keys() - _BODY_KEYS - {"idempotency_key"}:
            return refusal(422, "Extra inputs are not permitted")
        policies = [seat["player"]["policy_ref"] for seat in body["roster"]]
        if len(policies) != 2:
            return refusal(400, "The roster must fill every seat")
        if key not in self.by_key:
            seeded, variant = "seed" in body.get("game_config_overrides", {}), body.get("variant_id", "standard")
            episodes = body.get("num_episodes", 1)
            self.by_key[key] = self.add_request(seeded=seeded, episodes=episodes, policies=policies, variant=variant)
        return {**self.by_key[key].shown(), "cost_preview": {"estimated_cost_credits": 1.5}}

    def _poll(self, key):
        shown = self.requests[key].shown()
        for episode in self.requests[key].episodes:
            episode.polls_left = max(0, episode.polls_left - 1)
        return shown

    def _progress(self, call):
        entries = [
            {**_summary(episode), "experience_request_id": key, "error_type": episode.row.get("error_type")}
            | {"evidence_state": "sealed" if episode.sealed else "pending"}
            for key in call.query["ids"]
            for episode in self.requests[key].episodes
        ]
        return {**_page(call, entries, 50), "unavailable_ids": [], "observed_at": NOW}

    def _seat_file(self, key, policy, kind, slot):
        episode = self.episodes[key]
        if int(slot) not in episode.seat_logs or episode.row["policy_version_ids"][int(slot)] != policy:
            return refusal(403, "You do not own this policy")
        return (episode.seat_logs if kind == "logs" else episode.seat_artifacts)[int(slot)]

    def _session(self, body):
        replay = quote(body["replay_uri"], safe="")
        return {"viewer_url": f"{self.storage.origin}/viewer/index.html?v=2#replay={replay}", "ready": True}


def _summary(episode):
    keys = ("id", "status", "coworld_id", "replay_url", "policy_version_ids", "created_at")
    return {key: episode.shown.get(key) for key in keys}


def _page(call, entries, size=PAGE):
    start = int(call.query.get("cursor", [0])[0])
    return {
        "entries": entries[start : start + size],
        "next_cursor": str(start + size) if entries[start + size :] else None,
    }


def _owned(episode):
    return [
        {"position": slot, "policy_version_id": episode.row["policy_version_ids"][slot]}
        | {"has_log": log is not None, "has_artifact": slot in episode.seat_artifacts}
        for slot, log in episode.seat_logs.items()
    ]
