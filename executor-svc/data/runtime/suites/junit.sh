#!/bin/bash
# Runs the image's `junit` command with a listener that reports each test. Arguments go to that command.
set -euo pipefail

listener=${BASH_SOURCE[0]%/*}/junit

# Takes the place of the compiler in `junit`, to add the listener and to report a failure.
javac() {
  local said status=0
  said=$(command javac "$@" "$listener/GloveboxReporter.java" 2>&1) || status=$?
  [[ -z $said ]] || printf '%s\n' "$said" >&2
  if ((status != 0)); then
    jq --raw-input --slurp --compact-output '{event: "incomplete", message: "the code does not compile"}, (.[:16385] | {
      event: "result", status: "error", details: .,
      message: (capture("(?<line>.*error: .*)").line // "the compiler failed")
    })' <<<"$said" >&4
  fi
  return $status
}

# Left to itself, JUnit passes over a class whose name does not begin or end with "Test".
classes=('--include-classname=.*')
for argument; do
  [[ $argument != -n* && $argument != --include-classname* ]] || classes=()
done
# shellcheck source=executor-svc/data/images/junit
source junit -cp "$listener" "${classes[@]}" "$@"
