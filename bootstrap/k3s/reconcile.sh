#!/usr/bin/env bash
# The last step. It runs on the lead, checks that the cluster matches the stack file, and removes the nodes that are no longer listed.
# Values: VERSION, NEEDS_READY. Lists: NAMES, and for each of those LIVES, LABELS, TAINTS, ANNOTATIONS, ADDRESSES (empty for an agent) and OFFLINE;
# UNMANAGED, the Nodes to leave alone although they have the label keelson/life.

declare -A FIRST_RENEWAL=()

# load_nodes reads all Nodes and their leases into tables by name.
load_nodes() {
  local mark name rest renewed fields='{range .items[*]}node|{.metadata.name}|{.status.nodeInfo.kubeletVersion}|{.metadata.labels.keelson/life}|'
  fields+='{.metadata.labels.node-role\.kubernetes\.io/etcd}|{.status.addresses[?(@.type=="InternalIP")].address}|'
  fields+='{.metadata.annotations.keelson/drained}|{.metadata.annotations.keelson/labels}|{.metadata.annotations.keelson/taints}|'
  fields+='{.metadata.annotations.keelson/annotations}|'
  fields+='{.status.conditions[?(@.type=="Ready")].status}|{.status.conditions[?(@.type=="Ready")].message}{"\n"}{end}'
  declare -gA VERSION_OF=() LIFE_OF=() IS_SERVER=() ADDRESS_OF=() IS_DRAINED=() LABELS_OF=() TAINTS_OF=() ANNOTATIONS_OF=() READY_OF=() MESSAGE_OF=() RENEWAL=()
  try_kube get nodes -o "jsonpath=$fields" || return 1
  while IFS='|' read -r mark name rest; do
    [[ $mark == node ]] || continue
    IFS='|' read -r "VERSION_OF[$name]" "LIFE_OF[$name]" "IS_SERVER[$name]" "ADDRESS_OF[$name]" "IS_DRAINED[$name]" \
      "LABELS_OF[$name]" "TAINTS_OF[$name]" "ANNOTATIONS_OF[$name]" "READY_OF[$name]" "MESSAGE_OF[$name]" <<<"$rest"
  done <<<"$OUTPUT"
  for name in "${UNMANAGED[@]}"; do
    [[ -z ${LIFE_OF[$name]:-} ]] || LIFE_OF[$name]=''
  done
  try_kube get leases -n kube-node-lease -o 'jsonpath={range .items[*]}lease {.metadata.name} {.spec.renewTime}{"\n"}{end}' || return 1
  while read -r mark name renewed; do
    [[ $mark == lease ]] || continue
    RENEWAL[$name]=$renewed
    : "${FIRST_RENEWAL[$name]:=$renewed}"
  done <<<"$OUTPUT"
  RECENT=$(date -ud '-12 seconds' +%FT%T) SOON=$(date -ud '+12 seconds' +%FT%T)
}

# A kubelet renews its lease every ten seconds. If its clock differs from this server's, wait until the lease is seen to change.
has_heartbeat() {
  local renewed=${RENEWAL[$1]:-}
  [[ $renewed > $RECENT && $renewed < $SOON || $renewed != "${FIRST_RENEWAL[$1]:-}" ]]
}

# all_ready leaves in FAILURE what it is still waiting for.
all_ready() {
  local i name
  FAILURE="K3s does not stay up on $HOSTNAME"
  has_stayed_up 10 || return 1
  if ! load_nodes; then
    FAILURE="the Kubernetes API does not answer ($API_ERROR)"
    return 1
  fi
  for i in "${!NAMES[@]}"; do
    name=${NAMES[i]}
    if [[ ${OFFLINE[i]} == true ]]; then
      continue
    elif [[ -z ${VERSION_OF[$name]:-} ]]; then
      FAILURE="$name is not in the cluster"
    elif [[ ${LIFE_OF[$name]:-${LIVES[i]}} != "${LIVES[i]}" ]]; then
      FAILURE="$name has been taken over by a former host, last at ${ADDRESS_OF[$name]} (uninstall K3s there, and restart it on today's host)"
    elif [[ ${VERSION_OF[$name]} != "$VERSION" ]]; then
      FAILURE="$name runs ${VERSION_OF[$name]}, not $VERSION"
    elif [[ ${READY_OF[$name]} != True && $NEEDS_READY == true ]]; then
      FAILURE="$name is not Ready (${MESSAGE_OF[$name]})"
    elif ! has_heartbeat "$name"; then
      FAILURE="$name sends no heartbeat"
    else
      continue
    fi
    return 1
  done
}

all_servers_vote() {
  local i
  FAILURE='etcd has no quorum'
  load_members || return 1
  for i in "${!NAMES[@]}"; do
    FAILURE="${NAMES[i]} is not a healthy member of etcd"
    [[ -z ${ADDRESSES[i]} || ${OFFLINE[i]} == true ]] || is_among "${ADDRESSES[i]}" "${HEALTHY[@]}" || return 1
  done
}

# shellcheck disable=SC2034
is_cluster_healthy() {
  all_ready && all_servers_vote && return
  WAITING="for the cluster: $FAILURE"
  has_stayed_up 10 || WAITING='for K3s to stay up for 10 s'
  return 1
}

require_healthy_cluster() {
  WAITING='' retry "$TIMEOUT" is_cluster_healthy ||
    fail "$FAILURE after $TIMEOUT s. See K3s's journal on that host. To go on without it, mark it offline or remove it; to reinstall it, raise its generation."
}

# K3s sets taints only when a node registers, and some labels not even then.
# Two annotations record which labels and taints are the stack's, so that all others stay.
sync_labels_and_taints() {
  local name=$1 wanted_labels wanted_taints old stale=()
  [[ ${LABELS_OF[$name]} != "$2" || ${TAINTS_OF[$name]} != "$3" ]] || return 0
  read -ra wanted_labels <<<"$2"
  read -ra wanted_taints <<<"$3"
  for old in ${TAINTS_OF[$name]}; do
    [[ " $3 " == *" $old "* ]] || kube taint node "$name" "$old-" >/dev/null 2>&1 || true
  done
  for old in ${LABELS_OF[$name]}; do
    [[ " $2" == *" ${old%%=*}="* ]] || stale+=("${old%%=*}-")
  done
  # Record the old and the new ones first. If this fails halfway and the edit is undone, the new ones are then removed too.
  kubectl_retry annotate --overwrite node "$name" "keelson/labels=${LABELS_OF[$name]} $2" "keelson/taints=${TAINTS_OF[$name]} $3"
  ((${#wanted_taints[@]} == 0)) || kubectl_retry taint --overwrite node "$name" "${wanted_taints[@]}"
  ((${#wanted_labels[@]} + ${#stale[@]} == 0)) || kubectl_retry label --overwrite node "$name" "${wanted_labels[@]}" "${stale[@]}"
  kubectl_retry annotate --overwrite node "$name" "keelson/labels=$2" "keelson/taints=$3"
}

# annotate_node NAME ANNOTATIONS takes the members of a JSON object. One of them, keelson/annotations, lists the keys of the others.
annotate_node() {
  local old patch=$STATE/annotations.json members=$2
  [[ ${ANNOTATIONS_OF[$1]}$2 ]] || return 0
  for old in keelson/annotations ${ANNOTATIONS_OF[$1]}; do
    [[ $2 == *"\"$old\":"* ]] || members+="${members:+,}\"$old\":null"
  done
  echo "{\"metadata\":{\"annotations\":{$members}}}" >"$patch"
  kubectl_retry patch node "$1" --type merge --patch-file "$patch"
  rm "$patch"
}

# unlisted [true] lists the agents (with true: the servers) that this stack installed and no
# longer lists. Nodes that joined by hand lack the label keelson/life.
unlisted() {
  local name
  for name in "${!LIFE_OF[@]}"; do
    [[ -z ${LIFE_OF[$name]} || ${IS_SERVER[$name]} != "${1:-}" ]] || is_among "$name" "${NAMES[@]}" || echo "$name"
  done | sort
}

# unlisted_members lists the addresses of etcd's members that are neither a listed server nor one that joined by hand.
unlisted_members() {
  local name address known=("${ADDRESSES[@]}")
  for name in "${!LIFE_OF[@]}"; do
    [[ ${LIFE_OF[$name]} || -z ${IS_SERVER[$name]} ]] || known+=("${ADDRESS_OF[$name]%% *}")
  done
  for address in "${!MEMBER[@]}"; do
    is_among "$address" "${known[@]}" || echo "$address"
  done | sort
}

remove_unlisted() {
  local name address leaving
  # Remove dead members first: each counts against the quorum that the removal of a healthy one needs.
  for address in $(unlisted_members); do
    is_among "$address" "${HEALTHY[@]}" || remove_member "$address"
  done
  mapfile -t leaving < <(unlisted && unlisted true)
  [[ -z $(unlisted true)$(unlisted_members) ]] || hooks leave
  # Cordon them all first, so that no pod moves to a node that is drained next.
  for name in "${leaving[@]}"; do
    retry 40 load_node "$name" || fail "the Kubernetes API does not answer: $API_ERROR"
    [[ -z $KUBELET_VERSION ]] || cordon "$name"
  done
  for name in "${leaving[@]}"; do
    drain_node "$name" "${leaving[@]}"
    address=${ADDRESS_OF[$name]%% *}
    if [[ ${IS_SERVER[$name]} && $address ]] && ! is_among "$address" "${ADDRESSES[@]}"; then
      require_members
      ! is_member "$address" || remove_member "$address"
    fi
    delete_node "$name"
  done
  for address in $(unlisted_members); do
    remove_member "$address"
  done
}

has_unlisted() {
  [[ $(unlisted)$(unlisted true)$(unlisted_members) ]]
}

# report_hand_joined tells the hosts' firewalls of the nodes that the stack file does not list.
report_hand_joined() {
  local name role entries=()
  for name in "${!LIFE_OF[@]}"; do
    role=${IS_SERVER[$name]:+server}
    is_among "$name" "${NAMES[@]}" || entries+=("${role:-agent}=${ADDRESS_OF[$name]// /,}")
  done
  result hand-joined "${entries[*]}"
}

reconcile() {
  local i name
  require_our_k3s
  # shellcheck disable=SC2034
  APIS=(127.0.0.1)
  # The listed nodes come first, so that the workloads of those that leave have somewhere to go.
  require_healthy_cluster
  for i in "${!NAMES[@]}"; do
    name=${NAMES[i]}
    [[ ${VERSION_OF[$name]:-} ]] || continue
    sync_labels_and_taints "$name" "${LABELS[i]}" "${TAINTS[i]}"
    annotate_node "$name" "${ANNOTATIONS[i]}"
    [[ -z ${IS_DRAINED[$name]} || ${OFFLINE[i]} == true ]] || set_cordon "$name" null
  done
  if has_unlisted; then
    remove_unlisted
    require_healthy_cluster
    ! has_unlisted || fail "$(unlisted && unlisted true && unlisted_members) has joined again after its removal. Stop K3s there, and run pulumi up."
  fi
  hooks reconciled
  report_hand_joined
}
