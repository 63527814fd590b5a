#!/usr/bin/env bash
# Runs on the lead of a cluster without flannel, after its add-ons. It follows reconcile.sh, and has its values.

# A kubelet looks for its network every five seconds and reports every ten, so a node's Ready may be from before an add-on's edit.
NETWORK_LAG=15

await_network() {
  local must_be_ready=$NEEDS_READY
  require_our_k3s
  # shellcheck disable=SC2034
  APIS=(127.0.0.1) NEEDS_READY=true
  if [[ $must_be_ready == true ]]; then
    progress 'waiting for the network plugin to make every node Ready'
    sleep "$NETWORK_LAG"
    retry "$TIMEOUT" all_ready ||
      fail "$FAILURE after $TIMEOUT s. With flannel off, an add-on must bring a network plugin, whose pods use the host's network and tolerate every node's taints."
  elif ! all_ready; then
    return 0
  fi
  result ready true
}
