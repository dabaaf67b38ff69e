name: Glovebox review
description: Annotates a pull request with the vulnerabilities, malicious code and secrets that it introduces
branding:
  icon: shield
  color: gray-dark

inputs:
  base:
    description: Report only what is new since this revision. By default, a pull request's base branch.
    default: ""
  path:
    description: The file or directory to review.
    default: .
  sarif-file:
    description: Also write SARIF to this file, for code scanning.
    default: ""
  binary:
    description: An installed glovebox to use. By default it is built from this action's source, and cached.
    default: ""

runs:
  using: composite
  steps:
    - id: source
      if: inputs.binary == ''
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        digest=$(find . -type f -not -path './.git/*' -print0 | sort -z | xargs -0 sha256sum | sha256sum)
        echo "digest=${digest%% *}" >> "$GITHUB_OUTPUT"

    - id: cache
      if: inputs.binary == ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/glovebox
        key: glovebox-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}

    # Cargo and rustup obey files in the current directory, so this must not run in the checkout.
    - if: inputs.binary == '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        rustup toolchain install 1.95 --profile minimal --no-self-update
        cargo +1.95 install --locked --path . --bin glovebox \
          --root "$RUNNER_TEMP/glovebox" --target-dir "$RUNNER_TEMP/glovebox-build"

    # Saved now, because a job that the review fails would save nothing at its end.
    - if: inputs.binary == '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/glovebox
        key: ${{ steps.cache.outputs.cache-primary-key }}

    # Inputs arrive through the environment, so that none is ever read as shell code.
    - id: review
      shell: bash
      env:
        INPUT_BASE: ${{ inputs.base }}
        INPUT_PATH: ${{ inputs.path }}
        INPUT_SARIF_FILE: ${{ inputs.sarif-file }}
        INPUT_BINARY: ${{ inputs.binary }}
      run: |
        base=${INPUT_BASE:-${GITHUB_BASE_REF:+refs/remotes/origin/$GITHUB_BASE_REF}}
        "${INPUT_BINARY:-$RUNNER_TEMP/glovebox/bin/glovebox}" review --format=github \
          --also="markdown=$GITHUB_STEP_SUMMARY" \
          ${INPUT_SARIF_FILE:+"--also=sarif=$INPUT_SARIF_FILE"} \
          ${base:+"--base=$base"} -- "$INPUT_PATH"
