#!/usr/bin/env bash
# The host's record of the one-time actions that it has carried out. The state has it only once the node is Ready again,
# so this keeps an update that follows a failure or a kill from repeating them.

DONE_REQUESTS=$STATE/requests

# is_due ID... holds if any of the requests is not done. A new installation has none to catch up on.
is_due() {
  local id
  [[ $OWNER_LIFE == "$LIFE" && -f $STATE/started ]] || return 1
  for id; do
    grep -qsxF "$id" "$DONE_REQUESTS" || return 0
  done
  return 1
}

record_done() {
  (($# == 0)) || printf '%s\n' "$@" >>"$DONE_REQUESTS"
}
