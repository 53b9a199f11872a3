"""Writes the specimen's files, well or badly."""

import asyncio
import gzip
import json
import os
import time
import urllib.parse
from pathlib import Path

from switches import on


def path_of(uri):
    return Path(urllib.parse.unquote(urllib.parse.urlsplit(uri).path))


def read(uri):
    if uri.startswith("file:") or on("replay-file-only"):
        return path_of(uri).read_bytes()
    from urllib.request import urlopen

    with urlopen(uri) as response:
        return response.read()


def write(uri, data):
    path = path_of(uri)
    partial = path.with_name(path.name + ".partial")
    partial.write_bytes(data)
    partial.chmod(0o600)
    partial.replace(path)


def declare_failure(slot):
    declaration = {"message": "A seat failed.", "failed_policy_index": int(not slot) if on("blames-another") else slot}
    if on("bad-declaration"):
        declaration["why"] = "unknown"
    write(os.environ["COGAME_PLAYER_FAILURE_URI"], json.dumps(declaration).encode())


def _scores(table, joined):
    scores = table.scores()
    if on("scores-by-arrival"):
        return [scores[slot] for slot in joined] + [0] * (table.seats - len(joined))
    if on("idle-draws") and any(None in turn["actions"] for turn in table.history):
        return [0] * table.seats
    return scores


def _results(table, joined):
    scores = _scores(table, joined)
    faults = {
        "nan-score": {"scores": [float("nan"), *scores[1:]]},
        "few-scores": {"scores": scores[1:]},
        "no-scores": {},
        "wrong-results": {"scores": scores, "turns": "many"},
    }
    results = next((value for name, value in faults.items() if on(name)), {"scores": scores, "turns": table.turn})
    if on("roles") or on("few-roles"):
        results["roles"] = ["seer"] + [["wolf", "leader"]] * (table.seats - 1 - on("few-roles"))
    if on("timestamps"):
        results["finished_at"] = time.strftime("%Y-%m-%dT%H:%M:%SZ")
    return b'{"scores": [1,' if on("cut-results") else json.dumps(results).encode()


def _replay(table, config):
    replay = {"names": [player["name"] for player in config["players"]], "seed": config.get("seed")}
    replay |= {"board": table.board, "turns": table.history}
    if on("timestamps"):
        replay |= {"episode_id": os.environ["COWORLD_EPISODE_ID"], "recorded": time.time()}
    if on("token-in-replay"):
        replay["config"] = config
    if on("memory-in-replay"):
        replay["memory"] = _memory()
    data = json.dumps(replay, ensure_ascii=False).encode()
    if on("cuts-names"):
        data = data.replace(replay["names"][0].encode(), replay["names"][0].encode()[:10])
    if on("gzip") or on("cut-gzip"):
        data = gzip.compress(data)
    return b"" if on("empty-replay") else data[:-12] if on("cut-gzip") else data


def _memory():
    uri = os.environ.get("COGAME_MEMORY_INPUT_URI")
    return json.loads(read(uri))["policies"] if uri else {}


def _write_extras(table):
    if (on("events") or on("odd-events")) and "COGAME_EVENTS_URI" in os.environ:
        clock = "turn" if on("odd-events") else "tick"
        lines = (json.dumps({clock: turn, "kind": "pick"}) + "\n" for turn in range(table.turn))
        write(os.environ["COGAME_EVENTS_URI"], "".join(lines).encode())
    if policies := _memory():
        notes = dict.fromkeys(policies, "é" * (8192 + on("long-note")))
        write(os.environ["COGAME_MEMORY_OUTPUT_URI"], json.dumps({"protocol": "append-v1", "notes": notes}).encode())


async def finish(table, config, joined=()):
    _write_extras(table)
    results_uri, replay_uri = os.environ["COGAME_RESULTS_URI"], os.environ["COGAME_SAVE_REPLAY_URI"]
    if on("linked-replay"):
        path_of(replay_uri).symlink_to(os.environ["SPECIMEN_LINK_TARGET"])
    elif on("huge-replay"):
        with path_of(replay_uri).open("wb") as replay:
            replay.truncate(int(os.environ["SPECIMEN_BYTES"]))
    elif not on("no-replay"):
        write(replay_uri, _replay(table, config))
    if on("private-folder"):
        private = path_of(results_uri).with_name("cache") / "deep"
        private.mkdir(parents=True)
        (private / "file").write_text("x")
        private.parent.chmod(0o700)
    results = _results(table, joined)
    if on("piped-results"):
        os.mkfifo(path_of(results_uri))
    elif on("slow-write"):
        with path_of(results_uri).open("wb", buffering=0) as stream:
            stream.write(results[:5])
            await asyncio.sleep(1.5)
            stream.write(results[5:])
    else:
        write(results_uri, results)
