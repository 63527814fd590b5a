#!/usr/bin/env bash
# The ownership checks with which each step after the preflight starts.

# A step whose connection broke may still be running.
take_lock() {
  exec 9>/run/keelson.lock
  flock -n 9 && return
  progress 'waiting for another run on this host to end'
  flock -w "$TIMEOUT" 9 || fail "another run is still working on this host. Wait for it, then run pulumi up again."
}

lock_own_host() {
  take_lock
  check_owner fail
}

# require_our_k3s is for the steps that use a server to act on its cluster.
require_our_k3s() {
  read_owner
  has_our_k3s || fail "$HOSTNAME is no longer a server of this stack. Remove it from the stack file."
}
