#!/usr/bin/env bash
# Reads a Node, cordons it and evicts its pods, with no more rights than its own kubelet has.
# Lists: APIS, optionally, the servers to ask in turn in place of the kubeconfig's.

# shellcheck disable=SC2034
KUBECONFIG=$ETC/k3s.yaml KUBELET_KUBECONFIG=$DATA/agent/kubelet.kubeconfig
APIS=("${APIS[@]}")

kube() {
  k3s kubectl --kubeconfig "$KUBECONFIG" ${APIS[0]:+--server "https://${APIS[0]}:6443"} --request-timeout 15s "$@"
}

# try_kube leaves kubectl's output in ANSWER. Where it fails, API_ERROR says why, and the next call asks the next server.
try_kube() {
  API_ERROR=''
  ANSWER=$(kube "$@" 2>&1) && return
  API_ERROR=${ANSWER##*$'\n'}
  APIS=("${APIS[@]:1}" "${APIS[@]:0:1}")
  return 1
}

# The API fails for a moment when etcd elects a leader.
kubectl_retry() {
  WAITING='for the API' retry 40 try_kube "$@" || fail "the Kubernetes API does not answer: $API_ERROR"
}

# load_node NAME leaves RUNS, the kubelet's version, empty where there is no such Node.
# shellcheck disable=SC2034
load_node() {
  local ready='{.status.conditions[?(@.type=="Ready")]'
  try_kube get node "$1" --ignore-not-found -o \
    "jsonpath=node|v{.status.nodeInfo.kubeletVersion}|{.spec.unschedulable}|{.metadata.annotations.keelson/drained}|$ready.status}|$ready.lastHeartbeatTime}|{.metadata.labels.keelson/life}|{.spec.taints[*].key}|$ready.message}" ||
    return 1
  IFS='|' read -r _ RUNS CORDONED DRAINED READY HEARTBEAT NODE_LIFE NODE_TAINTS WHY < <(grep '^node|' <<<"$ANSWER") || true
  RUNS=${RUNS/#vv/v}
}

# The annotation says that Keelson has cordoned the node. One that someone else has cordoned stays so.
set_cordon() {
  kubectl_retry patch node "$1" --type merge -p '{"metadata":{"annotations":{"keelson/drained":'"$2"'}},"spec":{"unschedulable":'"${2//\"/}"'}}'
}

cordon() {
  [[ $CORDONED == true ]] || set_cordon "$1" '"true"'
}

uncordon() {
  [[ -z $DRAINED ]] || set_cordon "$1" null
}

# list_pods NAME leaves out those that belong to the node itself: a DaemonSet's, and static ones.
list_pods() {
  try_kube get pods -A --field-selector "spec.nodeName=$1,status.phase!=Succeeded,status.phase!=Failed" -o \
    'jsonpath={range .items[*]}pod {.metadata.namespace} {.metadata.name} {.metadata.uid} {.metadata.ownerReferences[0].kind}{"\n"}{end}' || return 1
  PODS=$(awk '$1 == "pod" && $5 != "DaemonSet" && $5 != "Node"' <<<"$ANSWER")
}

# evict_pods NAME succeeds once the pods of the first round are gone, or the node is dead: its pods would never confirm that they have stopped.
evict_pods() {
  local namespace pod uid
  load_node "$1" || return 1
  [[ $READY == True ]] || return 0
  list_pods "$1" || return 1
  : "${FIRST_PODS=$PODS}"
  LEFT=()
  while read -r _ namespace pod uid _; do
    [[ $uid && $FIRST_PODS == *"$uid"* ]] || continue
    LEFT+=("$namespace/$pod")
    kube create --request-timeout 3s --raw "/api/v1/namespaces/$namespace/pods/$pod/eviction" -f - &>/dev/null \
      <<<'{"apiVersion":"policy/v1","kind":"Eviction","metadata":{"name":"'"$pod"'"}}' || true
  done <<<"$PODS"
  WAITING="for ${#LEFT[@]} of the pods on $1 to be evicted: ${LEFT[*]:0:5}"
  ((${#LEFT[@]} == 0))
}

# The controller manager answers a cordon with a taint. A dead node has no pod to evict, and need not wait for that.
has_controller_manager() {
  load_node "$1" && [[ $NODE_TAINTS == *io/unschedulable* || $READY != True ]]
}

# drain_node NAME [OTHER...] honours disruption budgets. If it fails, it uncordons them all.
drain_node() {
  local name
  # After a server's restart no controller manager leads until the old lease has run out. A pod that is evicted then is not
  # replaced, and its Service goes on sending it requests. Where none comes, this edit may be the repair, so it goes on.
  WAITING='for the controller manager' retry 60 has_controller_manager "$1" || true
  unset FIRST_PODS
  progress "draining $1"
  WAITING='' retry "$TIMEOUT" evict_pods "$1" && return
  for name; do
    ! load_node "$name" || uncordon "$name"
  done
  fail "$1 was not drained within $TIMEOUT s, and stays as it is. Move these pods or ease their disruption budget, or raise k3s.timeout: ${LEFT[*]:-$API_ERROR}"
}
