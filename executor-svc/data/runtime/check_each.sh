#!/bin/bash
# Usage: check_each.sh COMMAND... -- FILE...
#
# Runs the command on each file in turn. If it fails for one, this prints what it said and fails too.

command=()
while [[ $1 != -- ]]; do
  command+=("$1")
  shift
done
shift
for file; do
  if ! said=$("${command[@]}" "$file" 2>&1); then
    printf '%s\n' "$said" >&2
    exit 1
  fi
done
