"""The test game, as a project that the official tool and every release of ours can certify."""

from pathlib import Path

from tests.browser.viewers import write_bundle
from tests.support.specimen import config, write_project


def specimen(project: Path, switches: str = "", *, seats: int) -> Path:
    def edit(manifest: dict) -> None:
        manifest["game"]["config_schema"]["properties"]["tokens"]["maxItems"] = 16
        manifest["game"]["replay_viewer"] = {"bundle": "viewer"}
        manifest["certification"] = {"game_config": config(seats), "players": [{"player_id": "baseline"}] * seats}

    write_project(project, switches, edit=edit)
    pages = write_bundle(project / "pages")
    hook = project / "tools/build_replay_viewer.sh"
    hook.parent.mkdir()
    hook.write_text(f'#!/bin/sh\nmkdir -p "$1"\ncp "{pages}/index.html" "$1"\n')
    hook.chmod(0o755)
    return project
