name: Certify and release a Coworld
description: Play a Coworld in containers, annotate what fails, and keep the transcript. Given a version, release it.

inputs:
  path:
    description: A project folder, a template or a built manifest.
    default: .
  version:
    description: The version to release; a tag's leading v is dropped. It uploads and spends credits. Empty to certify only.
    default: ""
  visibility:
    description: public or private, for a first release. A public Coworld can never be made private again.
    default: ""
  token:
    description: What `softmax get-token` prints. Only a release reads it.
    default: ""
  select:
    description: Check ids or families to run, separated by spaces. All of them by default.
    default: ""
  strict:
    description: Whether a warning or anything unchecked fails the step.
    default: "true"
  runtime:
    description: auto, docker or process. A release always plays in containers.
    default: docker
  arguments:
    description: Further arguments for `certify` or `release`, separated by spaces.
    default: ""
  artifact:
    description: The name to keep the transcript under; empty to keep nothing. Unique for each matrix job.
    default: certification

outputs:
  verdict:
    description: pass, partial or fail.
    value: ${{ steps.certify.outputs.verdict }}
  output-dir:
    description: The command's output folder. That of a release holds private logs, so do not publish it.
    value: ${{ steps.certify.outputs.output-dir }}

runs:
  using: composite
  steps:
    - uses: astral-sh/setup-uv@v10.0.1
      with:
        enable-cache: false

    - name: Install coworld-author
      shell: bash
      run: uv tool install --python 3.12 "$GITHUB_ACTION_PATH"

    - name: Certify, or release
      id: certify
      shell: bash
      env:
        PROJECT: ${{ inputs.path }}
        VERSION: ${{ inputs.version }}
        VISIBILITY: ${{ inputs.visibility }}
        COWORLD_AUTHOR_TOKEN: ${{ inputs.version && (inputs.token || env.COWORLD_AUTHOR_TOKEN) || '' }}
        SELECT: ${{ inputs.select }}
        STRICT: ${{ inputs.strict }}
        RUNTIME: ${{ inputs.runtime }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: |
        out=$(mktemp -d "$RUNNER_TEMP/certification.XXXXXX")
        echo "output-dir=$out" >>"$GITHUB_OUTPUT"
        read -ra options <<<"${ARGUMENTS//$'\n'/ }"
        read -ra selected <<<"${SELECT//$'\n'/ }"
        for name in "${selected[@]}"; do options+=(--select "$name"); done
        if [[ $STRICT != false ]]; then options+=(--strict); fi
        if [[ $VERSION ]]; then
          how=(release --version "${VERSION#v}" --yes ${VISIBILITY:+--visibility "$VISIBILITY"})
          public=("$out/certification/transcript.html" "$out/hosted-checklist.md")
        else
          how=(certify --runtime "$RUNTIME")
          public=("$out/transcript.html")
        fi
        printf '%s\n' 'public<<END' "${public[@]}" END >>"$GITHUB_OUTPUT"
        status=0
        coworld-author "${how[@]}" --format github --output-dir "$out" "${options[@]}" -- "$PROJECT" || status=$?
        if [[ -f $out/report.json ]]; then
          sed -n 's/^  "verdict": "\(.*\)",$/verdict=\1/p' "$out/report.json" >>"$GITHUB_OUTPUT"
        fi
        exit "$status"

    - name: Keep the transcript
      if: ${{ !cancelled() && inputs.artifact && steps.certify.outputs.output-dir }}
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.certify.outputs.public }}
