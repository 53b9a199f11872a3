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
from tests.hosted.wire import Answer, RefusedError, Server, refusal

TOKEN = "usr_5f2c9d0b7a1e4c68b3d4"
COW = "cow_00000000-0000-4000-8000-000000000001"
OTHER_COW = "cow_00000000-0000-4000-8000-000000000002"
LEAGUE = "league_00000000-0000-4000-8000-000000000003"
USER = "user-1"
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

    def take_logs(self, folder):
        def read(name):
            return (folder / "logs" / name).read_bytes() if (folder / "logs" / name).exists() else None

        self.seat_logs = {slot: read(f"policy_agent_{slot}.log") for slot in range(len(self.row["participants"]))}
        self.log(b"".join(read(f"game.{stream}.log") or b"" for stream in ("stdout", "stderr")).decode())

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
        active = counts["pending_count"] + counts["running_count"]
        status = "running" if active else "failed" if counts["failed_count"] else "completed"
        return {"status": status, "episode_count": len(rows), **counts, "episodes": rows, **self.detail}


class EpisodeApi:
    """What every stand-in has: the two servers, the login, and the routes that read requests and episodes.

    A subclass adds its own routes, and makes the request for a body in `_request_for`.
    """

    def __init__(self):
        self.ids = (str(uuid.UUID(int=number, version=4)) for number in count(100))
        self.requests, self.episodes, self.by_key, self.public = {}, {}, {}, {}
        self.identity = {"user_email": "author@example.org", "subject_type": "user", "owner_user_id": USER}
        self.api, self.storage = Server(self._answer), Server(self._serve_file)
        self.url = f"{self.api.origin}/api"

    def close(self):
        self.api.close()
        self.storage.close()

    def links(self):
        kinds = ("forum_markdown", "wiki_markdown", "documentation", "certification_status", "certification_transcript")
        return {f"{kind}_url": f"{self.storage.origin}/{kind}" for kind in kinds}

    def new_request(self, release, variant, episodes):
        detail = {"id": f"xreq_{next(self.ids)}", "requester_user_id": USER, "created_at": NOW, "variant_id": variant}
        detail |= {"coworld_id": release["id"], "coworld_name": release["name"], "coworld_version": release["version"]}
        self.requests[detail["id"]] = Request(detail, episodes)
        return self.requests[detail["id"]]

    def new_episode(self, coworld_id, policies, config):
        """One that has not started. `policies` has a NAME:vN for each seat."""
        job, versions = next(self.ids), list(map(policy_version_id, policies))
        participants = [
            {"position": slot, "kind": "policy", "policy_version_id": version, "policy_id": version, "is_filler": False}
            | {"policy_name": policy.partition(":v")[0], "version": int(policy.partition(":v")[2])}
            for slot, (policy, version) in enumerate(zip(policies, versions, strict=True))
        ]
        row = {"id": f"ereq_{job}", "requester_user_id": USER, "status": "pending", "coworld_id": coworld_id}
        row |= {"job_id": job, "episode_id": job, "policy_version_ids": versions, "participants": participants}
        row |= {"created_at": NOW, "game_config": copy.deepcopy(config), "scores": [], "participant_scores": []}
        self.episodes[row["id"]] = Episode({**row, "replay_url": None}, {}, {})
        return self.episodes[row["id"]]

    def complete(self, episode, folder):
        """Give an episode the results, replay and logs that a local one left in `folder`."""
        row, replay = episode.row, f"/replays/{episode.row['job_id']}.replay"
        row |= {"status": "completed", "running_at": NOW, "completed_at": "2026-09-01T10:00:42Z", "cost_usd": 0.001}
        row |= {"replay_url": self.storage.origin + replay}
        episode.artifacts = {"results": (folder / "results.json").read_bytes()}
        episode.artifacts["replay"] = (folder / "replay").read_bytes()
        episode.score(*json.loads(episode.artifacts["results"])["scores"])
        episode.take_logs(folder)
        self.public[replay] = gzip.compress(episode.artifacts["replay"])

    def _routes(self, call):
        episode = "GET /v2/episode-requests/([^/]+)"
        return {
            "GET /usage/me/credits": lambda: {"status": {"balance_credits": 120.5}},
            "POST /v2/coworlds/replays/session": lambda: self._session(call.body),
            "POST /v2/experience-requests": lambda: self._create(call.body),
            "GET /v2/experience-requests/([^/]+)": self._poll,
            "GET /v2/experience-requests/([^/]+)/episodes": lambda key: self.requests[key].shown()["episodes"],
            "GET /v2/episode-requests": lambda: self._progress(call),
            "GET /v2/episode-requests/download-manifest": lambda: {**page(call, []), "unavailable_ids": []},
            episode: lambda key: self.episodes[key].shown,
            f"{episode}/artifacts/([^/]+)": lambda key, kind: self.episodes[key].artifacts[kind],
            f"{episode}/policy-artifacts": lambda key: _owned(self.episodes[key]),
            f"{episode}/([^/]+)/policy-(logs|artifact)/(\\d+)": self._seat_file,
        }

    def _request_for(self, body):
        raise NotImplementedError

    def _viewer_folder(self, coworld_id):
        """Where on the storage server that release's viewer is."""
        raise NotImplementedError

    def _needs_no_login(self, call, path):
        return False

    def _serve_file(self, call):
        if call.path not in self.public:
            return refusal(404)
        found, kind = self.public[call.path], mimetypes.guess_type(call.path)[0]
        return Answer(found, headers={"Content-Type": kind}) if kind else found

    def _answer(self, call):
        path = call.path.removeprefix("/api/observatory")
        if path == call.path:
            return Answer(b"<html>Not found</html>", 404)
        known = call.headers.get("Authorization") == f"Bearer {TOKEN}"
        if path == "/whoami":
            return self.identity if known else {"user_email": "", "subject_type": "anonymous"}
        if not known and not self._needs_no_login(call, path):
            return refusal(401, "Log in")
        for pattern, respond in self._routes(call).items():
            if match := re.fullmatch(pattern, f"{call.method} {path}"):
                try:
                    return respond(*map(unquote, match.groups()))
                except RefusedError as error:
                    return error.answer
                except KeyError as error:
                    return refusal(404, f"No {error.args[0]} found for {match[1] if match.groups() else path}")
        return refusal(404, "Not Found")

    def _create(self, body):
        key = body.get("idempotency_key") or next(self.ids)
        if body.keys() - _BODY_KEYS - {"idempotency_key"}:
            return refusal(422, "Extra inputs are not permitted")
        if key not in self.by_key:
            self.by_key[key] = self._request_for(body)
        return {**self.by_key[key].shown(), "cost_preview": {"estimated_cost_credits": 1.5}}

    def _poll(self, key):
        shown = self.requests[key].shown()
        for episode in self.requests[key].episodes:
            episode.polls_left = max(0, episode.polls_left - 1)
        return shown

    def _progress(self, call):
        entries = [
            {**summary(episode), "experience_request_id": key, "error_type": episode.row.get("error_type")}
            | {"evidence_state": "sealed" if episode.sealed else "pending"}
            for key in call.query["ids"]
            for episode in self.requests[key].episodes
        ]
        return {**page(call, entries, 50), "unavailable_ids": [], "observed_at": NOW}

    def _seat_file(self, key, policy, kind, slot):
        episode = self.episodes[key]
        if int(slot) not in episode.seat_logs or episode.row["policy_version_ids"][int(slot)] != policy:
            return refusal(403, "You do not own this policy")
        return (episode.seat_logs if kind == "logs" else episode.seat_artifacts)[int(slot)]

    def _session(self, body):
        replay, folder = quote(body["replay_uri"], safe=""), self._viewer_folder(body["coworld_id"])
        return {"viewer_url": f"{self.storage.origin}{folder}/index.html?v=2#replay={replay}", "ready": True}


class Observatory(EpisodeApi):
    """Holds one finished release of `played`, and answers every request at once with its saved episodes."""

    def __init__(self, played):
        super().__init__()
        self._played, self.polls_per_episode = played, 0
        self.release = {"id": COW, "name": "tally", "version": "1.2.0", "visibility": "public", "canonical": True}
        self.release |= {"manifest": played.uploaded_manifest(), "manifest_hash": "sha256:0", "size_bytes": 1}
        self.release |= self.links()
        self.certification = {"coworld_id": COW, "state": "certified", "certified": True, "completed_at": NOW}
        self.league = {"id": LEAGUE, "name": "Tally", "game": {"coworld_name": "tally", "coworld_id": COW}}
        self.owner_status = {"credits": {"pool_credits": 40}}
        self.image = {"id": IMAGE, "client_hash": IMAGE_ID}
        self.other_images = [{"id": f"img_{n}", "client_hash": None, "public_image_uri": None} for n in range(PAGE)]
        self.smoke = [self._episode(played.unseeded[0], ["coworld-smoke:v1"] * 2) for _ in range(5)]
        self.viewer_files = {path.name: path.read_bytes() for path in played.bundle.iterdir()}

    def publish(self):
        """As the platform does once it has mirrored a public release's images."""
        digest, manifest = "sha256:" + "9f" * 32, self.release["manifest"]
        self.image |= {"image_digest": digest, "public_image_uri": f"mirror.test/tally@{digest}"}
        for role in (manifest["game"]["runnable"], *manifest["player"]):
            role["image"] = self.image["public_image_uri"]

    def add_request(self, *, seeded=False, episodes=None, policies=("steady:v1", "steady:v1"), variant="standard"):
        folders = cycle(self._played.seeded if seeded else self._played.unseeded)
        children = [self._episode(next(folders), policies) for _ in range(episodes or (2 if seeded else 3))]
        return self.new_request(self.release, variant, children)

    def _episode(self, folder, policies):
        episode = self.new_episode(COW, policies, self.release["manifest"]["variants"][0]["game_config"])
        self.complete(episode, folder)
        episode.polls_left = self.polls_per_episode
        return episode

    def _serve_file(self, call):
        name = call.path.removeprefix("/viewer/")
        if name in self.viewer_files:
            return Answer(self.viewer_files[name], headers={"Content-Type": mimetypes.guess_type(name)[0]})
        return super()._serve_file(call)

    def _viewer_folder(self, coworld_id):
        return "/viewer"

    def _routes(self, call):
        return super()._routes(call) | {
            f"GET /v2/coworlds/{COW}": lambda: self.release,
            f"GET /v2/coworlds/{COW}/certification": lambda: self.certification,
            f"GET /v2/coworlds/{COW}/episode-requests": lambda: page(call, list(map(summary, self.smoke))),
            f"GET /v2/container_images/{IMAGE}": lambda: self.image,
            "GET /v2/container_images": lambda: page(call, [*self.other_images, self.image]),
            "GET /v2/leagues": lambda: [self.league],
            f"GET /v2/leagues/{LEAGUE}": lambda: self.league,
            f"GET /v2/leagues/{LEAGUE}/owner-status": lambda: self.owner_status,
        }

    def _request_for(self, body):
        policies = [seat["player"]["policy_ref"] for seat in body["roster"]]
        if len(policies) != 2:
            raise RefusedError(400, "The roster must fill every seat")
        seeded, variant = "seed" in body.get("game_config_overrides", {}), body.get("variant_id", "standard")
        return self.add_request(seeded=seeded, episodes=body.get("num_episodes", 1), policies=policies, variant=variant)


def policy_version_id(label):
    return str(uuid.uuid5(uuid.NAMESPACE_URL, label))


def summary(episode):
    keys = ("id", "status", "coworld_id", "replay_url", "policy_version_ids", "created_at")
    return {key: episode.shown.get(key) for key in keys}


def page(call, entries, size=PAGE):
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
