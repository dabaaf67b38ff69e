#!/bin/bash
# Usage: run-sqlite.sh SCRIPT [ARGUMENT...]
#
# Runs the script against db.sqlite, up to its first error. The arguments are its parameters ?1, ?2
# and so on. Standard input is left to the script, which can `.import /dev/stdin`.
script=${1//\\/\\\\}
script=${script//\"/\\\"}
shift

commands=()
(($# == 0)) || commands+=('.parameter init')
for ((index = 1; index <= $#; index++)); do
  value=${!index}
  commands+=("INSERT INTO temp.sqlite_parameters VALUES ('?$index', '${value//\'/\'\'}')")
done
exec sqlite3 -bail -batch db.sqlite "${commands[@]}" ".read \"${script//$'\n'/\\n}\""
