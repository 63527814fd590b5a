#!/usr/bin/env bash
# Waits for nodes to be Ready, and gives them their labels and taints.
# Values: VERSION, NEEDS_READY. Lists: AWAITED; NAMES, and for each of those LABELS and TAINTS.

# all_ready leaves the first node that is not in LATE.
all_ready() {
  local only=''
  LATE=${AWAITED[0]:-${NAMES[0]}}
  ((${#NAMES[@]} > 1)) || only=${NAMES[0]}
  look "$only" || return 1
  for LATE in "${AWAITED[@]}"; do
    [[ ${RUNS[$LATE]:-} == "$VERSION" ]] && [[ ${READY[$LATE]} == True || $NEEDS_READY == false ]] || return 1
  done
}

# K3s sets labels and taints only when a node registers, and some labels not even then.
# The annotations say which are the stack's, so that others' stay.
mark_node() {
  local name=$1 wanted_labels wanted_taints old stale=()
  [[ ${HAS_LABELS[$name]} != "$2" || ${HAS_TAINTS[$name]} != "$3" ]] || return 0
  read -ra wanted_labels <<<"$2"
  read -ra wanted_taints <<<"$3"
  for old in ${HAS_TAINTS[$name]}; do
    [[ " $3 " == *" $old "* ]] || kube taint node "$name" "$old-" >/dev/null 2>&1 || true
  done
  for old in ${HAS_LABELS[$name]}; do
    [[ " $2" == *" ${old%%=*}="* ]] || stale+=("${old%%=*}-")
  done
  ((${#wanted_taints[@]} == 0)) || change taint --overwrite node "$name" "${wanted_taints[@]}"
  ((${#wanted_labels[@]} + ${#stale[@]} == 0)) || change label --overwrite node "$name" "${wanted_labels[@]}" "${stale[@]}"
  change annotate --overwrite node "$name" "keelson/labels=$2" "keelson/taints=$3"
}

admit() {
  local i name
  retry "$TIMEOUT" all_ready ||
    fail "$LATE is not Ready at $VERSION after $TIMEOUT s (version: ${RUNS[$LATE]:-none}, state: ${API_ERROR:-${WHY[$LATE]:-not registered}})." \
      "See K3s's journal on that host. A node that was deleted registers again when K3s restarts there."
  for i in "${!NAMES[@]}"; do
    name=${NAMES[i]}
    is_listed "$name" || continue
    mark_node "$name" "${LABELS[i]}" "${TAINTS[i]}"
    [[ -z ${DRAINED[$name]} ]] || reopen "$name"
  done
}

# New nodes come first, so that the workloads of those that leave have somewhere to go.
call_roll() {
  admit
  dismiss_unwanted
}
