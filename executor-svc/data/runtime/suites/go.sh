#!/bin/bash
# Runs the image's `go-test` command, and reports each test. Arguments go to `go test`.
set -euo pipefail

packages=(./...) stops_early=false
[[ ${1--} == -* ]] || packages=()
for argument; do
  [[ $argument != ./* ]] || packages=()
  [[ ! $argument =~ ^--?(test\.)?failfast(=true)?$ ]] || stops_early=true
done

# The testing package marks its own lines with Ctrl-V, and this adds such a line at each end of a
# package's output. Before the first, Go would take anything that looks like a result for one. Without
# the last, it would pass a test that ends the process with code 0.
mark='printf "\026=== NAME  \n"'
wrapper="sh -c '$mark; \"\$@\"; status=\$?; $mark; exit \$status' sh"

go-test -json -exec "$wrapper" "${packages[@]}" "$@" 4>&- |
  jq --null-input --raw-input --compact-output --unbuffered --argjson stops_early "$stops_early" \
    --from-file "${BASH_SOURCE[0]%/*}/go.jq" 2>&1 >&4
