#!/usr/bin/env bash
# Runs on a server, and reads Node objects. Lists: APIS, optionally, the other servers to ask if this one does not answer.

APIS=(127.0.0.1 "${APIS[@]}")

kube() {
  k3s kubectl --kubeconfig /etc/rancher/k3s/k3s.yaml --server "https://${APIS[0]}:6443" --request-timeout 30s "$@"
}

# look [NAME] reads all Nodes or one into tables by name. Where it fails, API_ERROR says why.
# shellcheck disable=SC2034
look() {
  local listing mark name fields='{range .items[*]}node|{.metadata.name}|{.status.nodeInfo.kubeletVersion}|{.metadata.labels.keelson/life}|'
  fields+='{.metadata.labels.node-role\.kubernetes\.io/etcd}|{.status.addresses[?(@.type=="InternalIP")].address}|{.spec.unschedulable}|'
  fields+='{.metadata.annotations.keelson/drained}|{.metadata.annotations.keelson/labels}|{.metadata.annotations.keelson/taints}|'
  fields+='{.metadata.labels.keelson/change}|{.status.conditions[?(@.type=="Ready")].status}|{.status.conditions[?(@.type=="Ready")].message}{"\n"}{end}'
  declare -gA RUNS=() HAS_LIFE=() IS_SERVER=() ADDRESS=() CORDONED=() DRAINED=() HAS_LABELS=() HAS_TAINTS=() HAS_CHANGE=() READY=() WHY=()
  API_ERROR=''
  if ! listing=$(kube get nodes ${1:+--field-selector "metadata.name=$1"} -o "jsonpath=$fields" 2>&1); then
    API_ERROR=${listing##*$'\n'} APIS=("${APIS[@]:1}" "${APIS[0]}")
    return 1
  fi
  while IFS='|' read -r mark name fields; do
    [[ $mark == node ]] || continue
    IFS='|' read -r "RUNS[$name]" "HAS_LIFE[$name]" "IS_SERVER[$name]" "ADDRESS[$name]" "CORDONED[$name]" \
      "DRAINED[$name]" "HAS_LABELS[$name]" "HAS_TAINTS[$name]" "HAS_CHANGE[$name]" "READY[$name]" "WHY[$name]" <<<"$fields"
  done <<<"$listing"
}

must_look() {
  retry "$TIMEOUT" look || fail "the Kubernetes API does not answer on $HOSTNAME: $API_ERROR"
}

is_listed() {
  [[ ${RUNS[$1]+yes} ]]
}

# change runs kubectl again if it fails, as the API does for a moment when etcd elects a leader.
change() {
  retry 30 kube "$@" >&2
}

# A node that someone else had cordoned stays so.
reopen() {
  change patch node "$1" --type merge -p '{"metadata":{"annotations":{"keelson/drained":null}},"spec":{"unschedulable":null}}'
}
