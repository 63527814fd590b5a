#!/usr/bin/env bash
# Leaves a step's code on its host, for later steps that then need not carry it. Values: LIBRARY, the file.

# shellcheck disable=SC2154
keep_library() {
  mkdir -p "${LIBRARY%/*}"
  rm -f "${LIBRARY%-*}"-*
  printf '%s\n' "$code" >"$LIBRARY.new"
  mv "$LIBRARY.new" "$LIBRARY"
}
