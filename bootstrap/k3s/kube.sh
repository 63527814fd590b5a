#!/usr/bin/env bash
# Calls the Kubernetes API, and reads and uncordons a Node, with no more rights than its own kubelet has.
# Lists: APIS, optionally, the servers to ask in turn in place of the kubeconfig's.

# shellcheck disable=SC2034
KUBECONFIG=$ETC/k3s.yaml KUBELET_KUBECONFIG=$DATA/agent/kubelet.kubeconfig
APIS=("${APIS[@]}")

kube() {
  k3s kubectl --kubeconfig "$KUBECONFIG" ${APIS[0]:+--server "https://${APIS[0]}:6443"} --request-timeout 15s "$@"
}

# try_kube leaves kubectl's output in OUTPUT. Where it fails, API_ERROR says why, and the next call asks the next server.
try_kube() {
  API_ERROR=''
  OUTPUT=$(kube "$@" 2>&1) && return
  API_ERROR=${OUTPUT##*$'\n'}
  APIS=("${APIS[@]:1}" "${APIS[@]:0:1}")
  return 1
}

# The API fails for a moment when etcd elects a leader.
kubectl_retry() {
  WAITING='for the API' retry 40 try_kube "$@" || fail "the Kubernetes API does not answer: $API_ERROR"
}

# load_node NAME reads a Node's fields into variables. KUBELET_VERSION is empty if there is no such Node.
# shellcheck disable=SC2034
load_node() {
  local ready='{.status.conditions[?(@.type=="Ready")]'
  try_kube get node "$1" --ignore-not-found -o \
    "jsonpath=node|v{.status.nodeInfo.kubeletVersion}|{.spec.unschedulable}|{.metadata.annotations.keelson/drained}|$ready.status}|$ready.lastHeartbeatTime}|{.metadata.labels.keelson/life}|{.spec.taints[*].key}|$ready.message}" ||
    return 1
  IFS='|' read -r _ KUBELET_VERSION CORDONED DRAINED READY HEARTBEAT NODE_LIFE NODE_TAINTS READY_MESSAGE < <(grep '^node|' <<<"$OUTPUT") || true
  KUBELET_VERSION=${KUBELET_VERSION/#vv/v}
}

# The annotation records that Keelson has cordoned the node. Keelson never uncordons a node that someone else has cordoned.
set_cordon() {
  kubectl_retry patch node "$1" --type merge -p '{"metadata":{"annotations":{"keelson/drained":'"$2"'}},"spec":{"unschedulable":'"${2//\"/}"'}}'
}

uncordon() {
  [[ -z $DRAINED ]] || set_cordon "$1" null
}
