#!/usr/bin/env bash
# The plan refuses the same versions, but after a failed step only the host knows which it has run. Values: VERSION.

# check_skew FROM refuses a downgrade, and an upgrade that skips a minor release.
check_skew() {
  [[ $1 ]] || return 0
  local from to
  IFS=. read -r _ from _ <<<"$1"
  IFS=. read -r _ to _ <<<"$VERSION"
  if ! printf '%s\n' "${1/-/\~}" "${VERSION/-/\~}" | sort -CV; then
    fail "runs $1, and K3s cannot go back to $VERSION. Set k3s.version to $1 or later."
  elif ((to > from + 1)); then
    fail "runs $1, and $VERSION would skip a minor release. Go to v1.$((from + 1)) first."
  fi
}
