#!/usr/bin/env bash
# Runs on a server, and looks after one Node object.
# Values: VERSION, LIFE, NEEDS_READY. Lists: LABELS, TAINTS.

kube() {
  k3s kubectl --kubeconfig /etc/rancher/k3s/k3s.yaml --request-timeout 60s "$@"
}

# look reads the Node into variables. They stay empty while there is no such Node.
look() {
  local fields='{.status.nodeInfo.kubeletVersion}|{.metadata.annotations.keelson/life}|{.metadata.annotations.keelson/labels}|'
  fields+='{.metadata.annotations.keelson/taints}|{range .status.conditions[?(@.type=="Ready")]}{.status}|{.message}{end}'
  SEEN=$(kube get node "$NODE" --ignore-not-found -o "jsonpath=$fields" 2>&1) || return 1
  IFS='|' read -r HAS_VERSION HAS_LIFE HAD_LABELS HAD_TAINTS READY SEEN <<<"${SEEN##*$'\n'}"
}

is_ready() {
  look && [[ $HAS_VERSION == "$VERSION" ]] && [[ $READY == True || $NEEDS_READY == false ]]
}

# K3s sets labels and taints only when a node registers, and some labels not even then.
# The annotations say which are the stack's, so that others' stay.
mark_node() {
  local old stale=()
  for old in $HAD_TAINTS; do
    [[ " ${TAINTS[*]} " == *" $old "* ]] || kube taint node "$NODE" "$old-" >/dev/null 2>&1 || true
  done
  for old in $HAD_LABELS; do
    [[ " ${LABELS[*]}" == *" ${old%%=*}="* ]] || stale+=("${old%%=*}-")
  done
  ((${#TAINTS[@]} == 0)) || kube taint --overwrite node "$NODE" "${TAINTS[@]}" >&2
  ((${#LABELS[@]} + ${#stale[@]} == 0)) || kube label --overwrite node "$NODE" "${LABELS[@]}" "${stale[@]}" >&2
  kube annotate --overwrite node "$NODE" "keelson/life=$LIFE" "keelson/labels=${LABELS[*]}" "keelson/taints=${TAINTS[*]}" >&2
}

admit() {
  retry "$TIMEOUT" is_ready ||
    fail "is not Ready at $VERSION after $TIMEOUT s (version: ${HAS_VERSION:-none}, state: ${SEEN:-not registered})." \
      "See K3s's journal on that host."
  mark_node
}

leave() {
  retry "$TIMEOUT" look || fail "cannot be taken out, as the API does not answer: $SEEN"
  # A Node that has since been rebuilt is not this step's to remove.
  [[ -z $HAS_LIFE || $HAS_LIFE == "$LIFE" ]] || return 0
  # The pods of a dead node would never confirm that they have stopped.
  if [[ $READY == True ]] && ! kube drain "$NODE" --ignore-daemonsets --delete-emptydir-data --force --timeout "${TIMEOUT}s" >&2; then
    kube uncordon "$NODE" >&2
    fail "was not drained within $TIMEOUT s, and stays in the cluster. Move the pods named above or ease their disruption budget."
  fi
  kube delete node "$NODE" --ignore-not-found --timeout "${TIMEOUT}s" >&2
  kube -n kube-system delete secret "$NODE.node-password.k3s" --ignore-not-found >&2
}
