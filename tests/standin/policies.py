"""The stand-in's policies, and the leagues that they are submitted to."""

from dataclasses import dataclass

from tests.hosted.observatory import NOW, policy_version_id
from tests.hosted.wire import RefusedError
from tests.standin.shelf import bare_page


@dataclass
class Policy:
    """One version. `player` is an uploaded manifest's way to say it: an `image` with its `run`, or a `file`."""

    name: str
    version: int
    player: dict
    tags: dict

    @property
    def label(self):
        return f"{self.name}:v{self.version}"

    @property
    def row(self):
        return {"id": policy_version_id(self.label), "name": self.name, "version": self.version, "tags": self.tags}


class Policies:
    def __init__(self, platform):
        self._platform = platform
        self.all, self.names_of_others, self._secret_envs = [], set(), {}

    def routes(self, call):
        return {
            "POST /stats/policy-secret-envs": lambda: self._keep_env(call.body["policy_secret_env"]),
            "POST /stats/policies/docker-img/complete": lambda: self._add_image(call.body),
            "POST /stats/policies/files/upload": lambda: self._offer_file(call.body),
            "POST /stats/policies/files/complete": lambda: self._add_file(call.body),
            "GET /stats/policy-versions": lambda: self._search(call.query),
        }

    def find(self, reference):
        for policy in self.all:
            if reference in (policy.label, policy.row["id"]):
                return policy
        raise RefusedError(404, f"Policy {reference} not found")

    def _search(self, query):
        rows = [policy.row for policy in reversed(self.all)]
        for asked, key in (("name_exact", "name"), ("version", "version")):
            rows = [row for row in rows if asked not in query or str(row[key]) in query[asked]]
        return {"entries": rows, "next_cursor": None}

    def _keep_env(self, env):
        key = next(self._platform.ids)
        self._secret_envs[key] = env
        return {"id": key}

    def _add(self, body, player):
        if (name := body.get("name", "author")) in self.names_of_others:
            raise RefusedError(409, f"The policy name {name} belongs to another user")
        version = 1 + sum(policy.name == name for policy in self.all)
        self.all.append(Policy(name, version, player, body.get("tags", {})))
        return self.all[-1]

    def _add_image(self, body):
        """The guides say that the same upload may get the same version. Here it never does, which is the worse case."""
        self._platform.counts["policy"] += 1
        self._platform.shelf.local_image(body["container_image_id"])
        env = self._secret_envs.get(body.get("policy_secret_env_id"), {})
        return self._add(body, {"image": body["container_image_id"], "run": body.get("run", []), "env": env}).row

    def _same_file(self, body):
        wanted = body.get("name", "author"), {"file": f"sha256:{body['content_hash']}"}
        return next((policy for policy in self.all if (policy.name, policy.player) == wanted), None)

    def _offer_file(self, body):
        if same := self._same_file(body):
            return {"existing_policy_version": same.row}
        return {"upload_url": self._platform.shelf.address_for("player-file", body)}

    def _add_file(self, body):
        self._platform.counts["policy"] += 1
        self._platform.shelf.file(body["content_hash"])
        return (self._same_file(body) or self._add(body, {"file": f"sha256:{body['content_hash']}"})).row


class Leagues:
    def __init__(self, platform):
        self._platform = platform
        self._games, self.submissions, self.pool_credits = {}, [], 40

    def add(self, coworld_name):
        """Open a league for that game, which need not be uploaded yet, and give its id."""
        key = f"league_{next(self._platform.ids)}"
        self._games[key] = coworld_name
        return key

    def routes(self, call):
        return {
            "GET /v2/leagues": lambda: list(map(self._row, self._games)),
            "GET /v2/leagues/([^/]+)": self._row,
            "GET /v2/leagues/([^/]+)/owner-status": lambda _: {"credits": {"pool_credits": self.pool_credits}},
            "POST /v2/league-submissions": lambda: self._submit(call.body),
            "GET /v2/league-submissions": lambda: bare_page(call, self._search(call.query)),
        }

    def _row(self, key):
        name = self._games[key]
        canonical = self._platform.coworlds.canonical(name)
        game = {"id": f"game_{name}", "name": name, "coworld_name": name, "coworld_id": canonical and canonical.id}
        row = {"id": key, "name": name.title(), "game": {**game, "created_at": NOW}, "created_at": NOW}
        return row | {"participation_url": f"{self._platform.storage.origin}/join", **self._platform.links()}

    def _submit(self, body):
        self._platform.counts["submission"] += 1
        policy, league = self._platform.policies.find(body["policy_version_id"]), self._row(body["league_id"])
        version = {**policy.row, "policy": {"id": policy_version_id(policy.name), "name": policy.name}}
        row = {"id": f"sub_{next(self._platform.ids)}", "status": "pending", "created_at": NOW}
        self.submissions.append(row | {"league": league, "policy_version": version})
        return self.submissions[-1]

    def _search(self, query):
        rows = self.submissions[::-1]
        for key in ("league", "policy_version"):
            rows = [row for row in rows if f"{key}_id" not in query or row[key]["id"] in query[f"{key}_id"]]
        return rows
