#!/usr/bin/env bash
# compile.sh UNUSED COMMAND... runs a compiler, and lists in UNUSED the project's headers that it did not read.
# Bazel then leaves the object alone when only those change.
set -euo pipefail
unused=$1
shift
"$@" -MMD -MF "$unused"
read -rd '' -a dependencies <"$unused" || true  # `read` fails at the end of the file.

folders=()
for argument in "$@"; do
  if [[ $argument == -I* ]]; then folders+=("${argument#-I}"); fi
done
was_read=$(realpath --canonicalize-missing --no-symlinks --relative-to=. "${dependencies[@]}" | sort)
headers=$(find -L "${folders[@]}" -name '*.h' -o -name '*.cuh' | sort -u)
comm -23 <(echo "$headers") <(echo "$was_read") >"$unused"
