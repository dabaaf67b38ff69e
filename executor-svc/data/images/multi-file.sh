#!/bin/bash
# Usage: multi-file.sh compile BUILD_DIR [ARGUMENT...]
#        multi-file.sh run BUILD_DIR ENTRY [ARGUMENT...]
#
# The two steps have separate sandboxes, and each starts with the files that were sent. What the
# compile script changes in the working directory is carried over in BUILD_DIR.
set -euo pipefail
step=$1 build=$2
shift 2

# listing FORMAT
listing() {
  find . -mindepth 1 -printf "$1\0" | LC_ALL=C sort -z
}

# only_in_first FILE FILE
only_in_first() {
  LC_ALL=C comm -z -23 "$1" "$2"
}

compile() {
  local script=compile notes
  [[ -f $script ]] || script=compile.sh
  [[ -f $script ]] || return 0
  notes=$(mktemp -d)
  listing '%p' >"$notes/names"
  listing '%C@,%i,%s,%m %p' >"$notes/states"
  bash "$script" "$@"
  listing '%p' | only_in_first "$notes/names" - >"$build/removed"
  listing '%C@,%i,%s,%m %p' | only_in_first - "$notes/states" | cut -z -d ' ' -f 2- |
    tar --create --file "$build/changed.tar" --null --no-recursion --files-from -
  rm -r "$notes"
}

run() {
  if [[ -f $build/changed.tar ]]; then
    xargs --null --no-run-if-empty --arg-file "$build/removed" rm -rf
    # With today's time, what was built is newer than its sources, and make leaves it alone.
    tar --extract --file "$build/changed.tar" --touch --preserve-permissions
    # The archive would count towards the program's disk and memory.
    rm "$build/changed.tar"
  fi
  exec bash "$@"
}

case $step in
  compile) compile "$@" ;;
  run) run "$@" ;;
esac
