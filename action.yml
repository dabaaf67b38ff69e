name: Glovebox review
description: Annotates a pull request with the vulnerabilities, malicious code and secrets that it introduces
branding:
  icon: shield
  color: gray-dark

inputs:
  base:
    description: Report only what is new since this revision. By default, the base branch of a pull request or merge group.
    default: ""
  history:
    description: Also search the commits of a pull request or merge group for secrets, unless this is "false".
    default: "true"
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
    # A checkout has one commit by default, and the review needs the base and all commits since.
    - id: fetch
      shell: bash
      env:
        INPUT_PATH: ${{ inputs.path }}
        MERGE_GROUP_BASE_REF: ${{ github.event.merge_group.base_ref }}
        TOKEN: ${{ github.token }}
      run: |
        branch=${GITHUB_BASE_REF:-${MERGE_GROUP_BASE_REF#refs/heads/}}
        [[ -d $INPUT_PATH ]] || INPUT_PATH=$(dirname -- "$INPUT_PATH")
        cd -- "$INPUT_PATH"
        if [[ $branch && $(git rev-parse --is-shallow-repository) == true ]]; then
          sign_in='!f() { echo username=x-access-token; echo "password=$TOKEN"; }; f'
          git -c credential.helper= -c "credential.$GITHUB_SERVER_URL.helper=$sign_in" \
            fetch --quiet --no-tags --no-recurse-submodules --unshallow origin \
            "$(git rev-parse HEAD)" "+refs/heads/$branch:refs/remotes/origin/$branch" ||
            echo "::warning::Glovebox could not deepen the checkout. Set fetch-depth: 0 on actions/checkout."
        fi

    - id: review
      shell: bash
      env:
        INPUT_BASE: ${{ inputs.base }}
        INPUT_HISTORY: ${{ inputs.history }}
        INPUT_PATH: ${{ inputs.path }}
        INPUT_SARIF_FILE: ${{ inputs.sarif-file }}
        INPUT_BINARY: ${{ inputs.binary }}
        MERGE_GROUP_BASE_REF: ${{ github.event.merge_group.base_ref }}
      run: |
        branch=${GITHUB_BASE_REF:-${MERGE_GROUP_BASE_REF#refs/heads/}}
        base=${INPUT_BASE:-${branch:+refs/remotes/origin/$branch}}
        history=${branch:+--history}
        [[ $INPUT_HISTORY != false ]] || history=
        "${INPUT_BINARY:-$RUNNER_TEMP/glovebox/bin/glovebox}" review --format=github \
          --also="markdown=$GITHUB_STEP_SUMMARY" \
          ${INPUT_SARIF_FILE:+"--also=sarif=$INPUT_SARIF_FILE"} \
          ${base:+"--base=$base"} ${history:+"$history"} -- "$INPUT_PATH"
