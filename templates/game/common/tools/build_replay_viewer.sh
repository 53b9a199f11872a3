#!/bin/sh
# Builds the static replay viewer into the folder given as the only argument.
set -eu

project=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd -P)
bundle=${1:?usage: build_replay_viewer.sh OUTPUT_FOLDER}

# The folder is about to be deleted, so it must not be the project or hold it.
mkdir -p -- "$bundle"
bundle=$(CDPATH='' cd -- "$bundle" && pwd -P)
case $project/ in
  "${bundle%/}"/*)
    echo "$bundle holds the project; name a folder for the viewer alone" >&2
    exit 1
    ;;
esac

rm -rf -- "$bundle"
mkdir -p -- "$bundle"
web=$project/plumbing/web
cp -- "$web/replay.html" "$bundle/index.html"
cp -- "$web/stage.js" "$web/replay.js" "$web/page.css" "$project/game/draw.js" "$bundle/"
