name: Certify a Coworld
description: Play a Coworld against its baselines in containers, annotate what fails, and keep the transcript.

inputs:
  path:
    description: A project folder, a template or a built manifest.
    default: .
  select:
    description: Check ids or families to run, separated by spaces. All of them by default.
    default: ""
  strict:
    description: Whether a warning or anything unchecked fails the step.
    default: "true"
  runtime:
    description: auto, docker or process.
    default: docker
  arguments:
    description: Further arguments for `certify`, separated by spaces.
    default: ""
  artifact:
    description: The name to keep the transcript under; empty to keep nothing. Unique for each matrix job.
    default: certification

outputs:
  verdict:
    description: pass, partial or fail.
    value: ${{ steps.certify.outputs.verdict }}
  output-dir:
    description: The folder with report.json, transcript.html and episodes/. Only the transcript is uploaded.
    value: ${{ steps.certify.outputs.output-dir }}

runs:
  using: composite
  steps:
    - uses: astral-sh/setup-uv@v6
      with:
        enable-cache: false

    - name: Install coworld-author
      shell: bash
      run: uv tool install --python 3.12 "$GITHUB_ACTION_PATH"

    - name: Certify
      id: certify
      shell: bash
      env:
        PROJECT: ${{ inputs.path }}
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
        status=0
        coworld-author certify --format github --runtime "$RUNTIME" --output-dir "$out" "${options[@]}" -- "$PROJECT" || status=$?
        if [[ -f $out/report.json ]]; then
          sed -n 's/^  "verdict": "\(.*\)",$/verdict=\1/p' "$out/report.json" >>"$GITHUB_OUTPUT"
        fi
        exit "$status"

    - name: Keep the transcript
      if: ${{ !cancelled() && inputs.artifact && steps.certify.outputs.output-dir }}
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.certify.outputs.output-dir }}/transcript.html
