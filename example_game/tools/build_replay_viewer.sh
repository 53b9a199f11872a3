#!/bin/sh
# Builds the static replay viewer into the folder given as the only argument.
set -eu

project=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
bundle=${1:?usage: build_replay_viewer.sh OUTPUT_FOLDER}

# The folder is replaced, so refuse one that holds anything but an earlier viewer.
if [ -e "$bundle" ] && [ -n "$(ls -A -- "$bundle")" ]; then
  if [ ! -f "$bundle/index.html" ] || [ ! -f "$bundle/stage.js" ]; then
    echo "$bundle is not empty and is not a replay viewer; remove it or name another folder" >&2
    exit 1
  fi
fi

rm -rf -- "$bundle"
mkdir -p -- "$bundle"
web=$project/plumbing/web
cp -- "$web/replay.html" "$bundle/index.html"
cp -- "$web/stage.js" "$web/replay.js" "$web/page.css" "$project/game/draw.js" "$bundle/"
