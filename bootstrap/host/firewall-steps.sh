#!/usr/bin/env bash
# The steps that hand a host's hook new openings. Values: OPENINGS_ID. Lists: OPENINGS.

FIREWALL_HOOK=/usr/local/lib/keelson/open-firewall

tell_hook() {
  printf '%s\n' "${OPENINGS[@]}" | "$FIREWALL_HOOK" "$@" 9>&-
}

# A host that has been wiped since has no hook, and one that is another's by now may be the very node that the update removes.
admit() {
  take_lock
  read_owner
  [[ $ITS_CLUSTER == "$CLUSTER" && -f $STATE/openings ]] || return 0
  tell_hook add "$OPENINGS_ID"
}

narrow() {
  lock_own_host
  [[ ! -f $STATE/openings ]] || tell_hook set
}
