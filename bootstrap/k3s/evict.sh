#!/usr/bin/env bash
# Cordons a node and evicts its pods, with no more rights than its own kubelet has. It needs kube.sh.

cordon() {
  [[ $CORDONED == true ]] || set_cordon "$1" '"true"'
}

# list_pods NAME leaves out those that belong to the node itself: a DaemonSet's, and static ones.
list_pods() {
  try_kube get pods -A --field-selector "spec.nodeName=$1,status.phase!=Succeeded,status.phase!=Failed" -o \
    'jsonpath={range .items[*]}pod {.metadata.namespace} {.metadata.name} {.metadata.uid} {.metadata.ownerReferences[0].kind}{"\n"}{end}' || return 1
  PODS=$(awk '$1 == "pod" && $5 != "DaemonSet" && $5 != "Node"' <<<"$OUTPUT")
}

# evict_pods NAME succeeds once the pods that it saw first are gone. It also succeeds for
# a node that is not Ready, whose pods would never terminate.
# shellcheck disable=SC2034
evict_pods() {
  local namespace pod uid
  load_node "$1" || return 1
  [[ $READY == True ]] || return 0
  list_pods "$1" || return 1
  : "${FIRST_PODS=$PODS}"
  PODS_LEFT=()
  while read -r _ namespace pod uid _; do
    [[ $uid && $FIRST_PODS == *"$uid"* ]] || continue
    PODS_LEFT+=("$namespace/$pod")
    kube create --request-timeout 3s --raw "/api/v1/namespaces/$namespace/pods/$pod/eviction" -f - &>/dev/null \
      <<<'{"apiVersion":"policy/v1","kind":"Eviction","metadata":{"name":"'"$pod"'"}}' || true
  done <<<"$PODS"
  WAITING="for ${#PODS_LEFT[@]} of the pods on $1 to be evicted: ${PODS_LEFT[*]:0:5}"
  ((${#PODS_LEFT[@]} == 0))
}

# A running controller manager taints a cordoned node. A node that is not Ready has no pods to evict, and need not wait for that.
has_controller_manager() {
  load_node "$1" && [[ $NODE_TAINTS == *io/unschedulable* || $READY != True ]]
}

# drain_node NAME [OTHER...] respects PodDisruptionBudgets. If it fails, it uncordons NAME and the OTHER nodes.
drain_node() {
  local name
  # After a server's restart, no controller manager leads until the old lease has expired. A pod that is evicted meanwhile is not replaced,
  # and its Service keeps sending it requests. If none takes over, drain anyway, as this edit may be the fix.
  WAITING='for the controller manager' retry 60 has_controller_manager "$1" || true
  unset FIRST_PODS
  progress "draining $1"
  WAITING='' retry "$TIMEOUT" evict_pods "$1" && return
  for name; do
    ! load_node "$name" || uncordon "$name"
  done
  fail "$1 was not drained within $TIMEOUT s, and stays as it is. Move these pods or ease their disruption budget, or raise k3s.timeout: ${PODS_LEFT[*]:-$API_ERROR}"
}
