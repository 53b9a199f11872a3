"""Turns smoke and Experience Requests into jobs, and has them played one after another."""

import copy
import hashlib
import queue
import threading
import traceback

from coworld_author.manifest.model import Manifest
from coworld_author.manifest.seats import seat_count, with_names
from tests.hosted.wire import RefusedError


class EpisodeError(Exception):
    def __init__(self, error_type, message, folder=None):
        self.error_type, self.message, self.folder = error_type, message, folder


class Dispatcher:
    """A job is the official runner's request, made of what was uploaded and nothing else."""

    def __init__(self, platform, runner):
        self._platform, self._runner, self._waiting = platform, runner, queue.SimpleQueue()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def close(self):
        self._closing.set()
        self._waiting.put(None)
        self._thread.join()
        self._runner.close()

    def smoke(self, coworld, error_type):
        fixture, bundled = coworld.manifest["certification"], {each["id"]: each for each in coworld.manifest["player"]}
        players = [bundled[seat["player_id"]] for seat in fixture["players"]]
        labels = [f"coworld-smoke/{coworld.id}:v1"] * len(players)
        episode = self._platform.new_episode(coworld.id, labels, fixture["game_config"])
        self._waiting.put(("smoke", episode, self._job(coworld, fixture["game_config"], players), error_type))
        return episode

    def request(self, body):
        platform = self._platform
        coworld = platform.coworlds.all[body["coworld_id"]]
        manifest, variants = Manifest.model_validate(coworld.manifest), coworld.manifest["variants"]
        variant = {each["id"]: each for each in variants}[body.get("variant_id", variants[0]["id"])]
        overrides = body.get("game_config_overrides", {})
        config = variant["game_config"] | overrides
        roster = sorted(body["roster"], key=lambda seat: seat.get("slot", -1))
        policies = [platform.policies.find(seat["player"]["policy_ref"]) for seat in roster]
        if seat_count(manifest, config) not in (None, len(policies)):
            raise RefusedError(400, "The roster must fill every seat")
        if any(("file" in policy.player) != manifest.game_hosted for policy in policies):
            raise RefusedError(400, "A policy does not suit the Coworld's player runtime")
        platform.counts["request"] += 1
        request = platform.new_request(coworld.row, variant["id"], [])
        for index in range(body.get("num_episodes", 1)):
            played = with_names(manifest, config, [policy.name for policy in policies])
            # As reported of the platform: the row keeps the variant's seed, and the game gets another.
            if "seed" not in overrides and type(config.get("seed")) is int:
                played["seed"] = int(hashlib.sha256(f"{request.id}:{index}".encode()).hexdigest(), 16) % 2**31
            request.episodes.append(platform.new_episode(coworld.id, [policy.label for policy in policies], config))
            job = self._job(coworld, played, [policy.player for policy in policies])
            self._waiting.put(("episodes", request.episodes[-1], job, None))
        return request

    def _job(self, coworld, config, players):
        shelf, manifest = self._platform.shelf, copy.deepcopy(coworld.manifest)
        for role in (manifest["game"]["runnable"], *manifest["player"]):
            if "image" in role:
                role["image"] = shelf.local_image(role["image"])
        files = [shelf.file(player["file"]) for player in players if "file" in player]
        seats = [
            {"type": "player-file", "content_hash": hashlib.sha256(file).hexdigest(), "size_bytes": len(file)}
            for file in files
        ] or [
            {"type": "player", "image": shelf.local_image(player["image"])}
            | {key: player[key] for key in ("run", "env") if player.get(key)}
            for player in players
        ]
        return {"manifest": manifest, "game_config": config, "players": seats}, files

    def _work(self):
        while waiting := self._waiting.get():
            kind, episode, (job, files), error_type = waiting
            while kind in self._platform.held and not self._closing.wait(0.02):
                pass
            if self._closing.is_set():
                return
            episode.row["status"] = "running"
            try:
                if error_type:
                    raise EpisodeError(error_type, "Game container exited with code 1")
                folder = self._runner.play(job, files)
                with self._platform.api.lock:
                    self._platform.counts["episode"] += 1
                    self._platform.complete(episode, folder)
            except EpisodeError as error:
                self._fail(episode, error)
            except Exception:  # Or whoever waits for this episode would wait for ever.
                self._fail(episode, EpisodeError("worker_error", traceback.format_exc()))

    def _fail(self, episode, error):
        with self._platform.api.lock:
            episode.log("")
            if error.folder:
                episode.take_logs(error.folder)
            episode.fail(error.error_type, error.message)
