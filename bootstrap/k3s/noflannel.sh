#!/usr/bin/env bash
# The optional part of a node whose network comes from a plugin, and that may therefore start without being Ready.

# A node that is Ready now has its plugin, however that came, and must be Ready again.
on_stop_noflannel() {
  if [[ -f $STATE/applied ]] && load_node "$NODE" && [[ $READY == True ]]; then
    # shellcheck disable=SC2034
    NEEDS_READY=true
  fi
}

# This overrides the function in service.sh. An agent notifies systemd only after its network policy controller has started,
# which waits for the node to be Ready. Until then, use the age of its process.
has_stayed_up() {
  local since=ActiveEnterTimestamp
  if [[ $ROLE == agent && $(unit_property SubState) == start ]]; then
    since=ExecMainStartTimestamp
  elif ! systemctl -q is-active "$UNIT"; then
    return 1
  fi
  ((EPOCHSECONDS - $(date -d "$(unit_property $since)" +%s) >= $1))
}
