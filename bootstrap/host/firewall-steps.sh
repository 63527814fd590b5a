#!/usr/bin/env bash
# The firewall-open and firewall-close steps, which pass new openings to the host's hook. Values: OPENINGS_ID. Lists: OPENINGS.

FIREWALL_HOOK=/usr/local/lib/keelson/open-firewall

call_hook() {
  printf '%s\n' "${OPENINGS[@]}" | "$FIREWALL_HOOK" "$@" 9>&-
}

# This skips a host that has been wiped or now belongs to another cluster. Failing would block the update that removes its node.
open_for_new_nodes() {
  take_lock
  read_owner
  [[ $OWNER_CLUSTER == "$CLUSTER" && -f $STATE/openings ]] || return 0
  call_hook add "$OPENINGS_ID"
}

close_unused_openings() {
  lock_own_host
  [[ ! -f $STATE/openings ]] || call_hook set
}
