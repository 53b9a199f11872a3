# Certifies every change. A tag such as v1.0.0 also uploads the package that was certified, and verifies it hosted.
#
# Secret    SOFTMAX_TOKEN               What `softmax get-token` prints. Only a release reads it.
# Variable  COWORLD_AUTHOR_REQUIREMENT  Where to install coworld-author from: a pinned version, a wheel or a git URL.
# Variable  COWORLD_BASELINE_POLICY     An uploaded policy, as NAME:vN. With it, `verify` plays hosted episodes, which
#                                       spend credits. Without it, the checks that need episodes are left unchecked.
name: Coworld

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v[0-9]*"]

permissions:
  contents: read

concurrency:
  group: coworld-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  # One job, because the manifest in dist/ names images that exist only in this machine's Docker engine.
  coworld:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    env:
      MANIFEST: dist/coworld_manifest.json
      RELEASE: ${{ github.ref_type == 'tag' && github.ref_name || '' }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - uses: astral-sh/setup-uv@v6
        with:
          python-version: "3.12"
          enable-cache: false

      - name: Install coworld-author
        env:
          REQUIREMENT: ${{ vars.COWORLD_AUTHOR_REQUIREMENT || 'coworld-author' }}
        run: uv tool install "$REQUIREMENT"

      - name: Test the rules
        run: uv run --no-project python -m unittest

      - name: Build
        run: coworld-author build ${RELEASE:+--version "${RELEASE#v}"}

      - name: Certify
        run: coworld-author certify "$MANIFEST" --strict --runtime docker --output-dir "$RUNNER_TEMP/certification"

      - name: Keep the transcript
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: certification
          path: ${{ runner.temp }}/certification

      - name: Upload
        id: upload
        if: env.RELEASE
        env:
          SOFTMAX_TOKEN: ${{ secrets.SOFTMAX_TOKEN }}
          OFFICIAL: coworld[auth]==0.1.64
          COWORLD_AGENT_GUIDANCE: "0"
        run: |
          uvx --from "$OFFICIAL" softmax set-token "${SOFTMAX_TOKEN:?Set the SOFTMAX_TOKEN secret.}"
          uvx --from "$OFFICIAL" coworld upload-coworld "$MANIFEST" --wait-certification | tee "$RUNNER_TEMP/upload.log"
          id=$(sed -n 's/^Coworld: //p' "$RUNNER_TEMP/upload.log")
          echo "id=${id:?The upload printed no Coworld id.}" >>"$GITHUB_OUTPUT"

      - name: Verify
        if: env.RELEASE
        env:
          COWORLD_ID: ${{ steps.upload.outputs.id }}
          POLICY: ${{ vars.COWORLD_BASELINE_POLICY }}
        run: >-
          coworld-author verify "$COWORLD_ID" --manifest "$MANIFEST" --wait --output-dir "$RUNNER_TEMP/verification"
          ${POLICY:+--run --policy "$POLICY" --yes}

      - name: Keep the hosted verdict
        if: ${{ !cancelled() && steps.upload.outcome == 'success' }}
        uses: actions/upload-artifact@v4
        with:
          name: verification
          # Not the episodes: anyone who can read the repository can download this, and their logs are private.
          path: |
            ${{ runner.temp }}/verification/report.json
            ${{ runner.temp }}/verification/*.md
