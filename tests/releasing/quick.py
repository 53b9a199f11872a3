"""A release with no engine: the images are only names, and the official CLI's calls are made from this process."""

import hashlib
import json
import subprocess
from pathlib import Path

import httpx

from coworld_author.build.project import build_project
from coworld_author.hosted.official import failure_of
from coworld_author.manifest.package_files import pack_player

CHECKS = ["manifest.tags", "hosted.package", "hosted.episodes"]

# An image's id is the end of its name. GONE is one that is not there, and ARCHIVED the one file in what `save` writes.
DOCKER = """#!/bin/sh
case "$2" in
inspect) for last; do :; done; id=$(printf %s "$last" | tail -c 12); [ "$id" != "$GONE" ] && echo "sha256:$id$id" ;;
import) echo sha256:0 ;;
save) cd "$(dirname "$4")" && touch "$ARCHIVED" && tar -cf "$4" "$ARCHIVED" ;;
rm) ;;
*) exit 1 ;;
esac
"""


def build_without_images(source, destination, **options):
    built = build_project(source, destination, with_images=False, **options)
    manifest, digest = json.loads(built.read_text()), hashlib.sha256((source.project / "game/rules.py").read_bytes())
    for role in (manifest["game"]["runnable"], *manifest["player"]):
        role["image"] = f"tally:coworld-{digest.hexdigest()[:12]}"
    built.write_text(json.dumps(manifest))
    return built


def run_as_the_official_cli(cli, command, arguments, secrets=None):
    """In place of `OfficialCli._run`. It prints what the real one does, which `test_end_to_end.py` runs."""
    flags = dict(argument[2:].split("=", 1) for argument in arguments if argument[:2] == "--" and "=" in argument)

    def call(method, path, **body):
        headers = {"Authorization": f"Bearer {cli.token}"}
        answer = httpx.request(method, f"{cli.server}/observatory{path}", headers=headers, verify=False, **body)
        if answer.is_error:
            raise failure_of(command, 1, f"httpx.HTTPStatusError: HTTP {answer.status_code}: {answer.text}")
        return answer.json()

    def image(name):
        offer = {"name": "tally", "client_hash": f"sha256:{name[-12:] * 2}"}
        return call("POST", "/v2/container_images/upload", json=offer)["image"]["id"]

    def viewer(folder):
        data, path = pack_player(folder), "/v2/coworlds/replay-viewer-bundles/upload"
        offer = {"content_hash": hashlib.sha256(data).hexdigest(), "size_bytes": len(data)}
        if address := call("POST", path, json=offer)["upload_url"]:
            httpx.put(address, content=data, verify=False)
        return call("POST", f"{path}/complete", json=offer)["bundle"]

    match command:
        case "upload-coworld":
            manifest = json.loads(Path(arguments[-1]).read_text())
            for role in (manifest["game"]["runnable"], *manifest["player"]):
                role["image"] = image(role["image"])
            shown = manifest["game"]["replay_viewer"]
            shown["bundle"] = viewer(Path(arguments[-1]).parent / shown["bundle"])
            made = call("POST", "/v2/coworlds/upload", json={"manifest": manifest, "visibility": flags["visibility"]})
            return f"Coworld: {made['id']}\nCanonical: yes\n"
        case "upload-policy":
            body = {"name": flags["name"], "container_image_id": image(arguments[-1])}
            made = call("POST", "/stats/policies/docker-img/complete", json=body)
            return f"Upload complete: {made['name']}:v{made['version']}\nPolicy version ID: {made['id']}\n"
        case "secret put":
            call("PUT", f"/v2/coworlds/secrets/{arguments[1]}/{arguments[2]}", content=secrets["secret"])
        case "retry-certification":
            call("POST", f"/v2/coworlds/{arguments[0]}/certification/retry")
        case "submit":
            body = {"league_id": flags["league"], "policy_version_id": arguments[-1]}
            return f"Submission: {call('POST', '/v2/league-submissions', json=body)['id']}\n"
    return ""


def edit(project):
    with (project / "game/rules.py").open("a") as rules:
        rules.write("\n# Another version.\n")


def change_the_template(project, change):
    path = project / "coworld_manifest_template.json"
    change(template := json.loads(path.read_text()))
    path.write_text(json.dumps(template))


def git(project, *arguments):
    author = ["-c", "user.name=Author", "-c", "user.email=author@example.org"]
    subprocess.run(["git", "-C", project, *author, *arguments], check=True, capture_output=True)


def commit(project):
    for arguments in (["init"], ["add", "."], ["commit", "-m", "A game"]):
        git(project, *arguments)


def sent(platform):
    """How many uploads, policies, requests and submissions it has been asked for. A release makes two requests."""
    return [platform.counts[kind] for kind in ("coworld", "policy", "request", "submission")]


def states(report):
    return {step.id: step.state for step in report.release.steps}
