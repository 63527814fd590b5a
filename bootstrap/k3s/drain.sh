#!/usr/bin/env bash
# Runs on a server, and takes workloads off nodes and nodes out of the cluster.
# Values: FORMERLY and CHANGE for make_way, LIFE for vacate. Lists: NAMES, the nodes that are to stay.

# answers NAME asks a server itself. Its Node stays Ready for most of a minute after it has died.
answers() {
  curl -fsk --noproxy '*' --max-time 5 -o /dev/null "https://${ADDRESS[$1]%% *}:6443/ping"
}

cordon() {
  [[ ${CORDONED[$1]} != true ]] || return 0
  change patch node "$1" --type merge -p '{"metadata":{"annotations":{"keelson/drained":"true"}},"spec":{"unschedulable":true}}'
}

# is_empty tries for a short while only, as the node may turn out to be dead: then its pods never confirm that they have stopped.
is_empty() {
  look || return 1
  [[ ${READY[$1]:-} == True ]] || return 0
  LEFT=$(kube drain "$1" --ignore-daemonsets --delete-emptydir-data --force --timeout 15s 2>&1)
}

# drain NAME [OTHER...] reopens them all if it fails.
drain() {
  local name LEFT=''
  retry "$TIMEOUT" is_empty "$1" && return
  tail -n 8 <<<"$LEFT" >&2
  for name in "${!DRAINED[@]}"; do
    [[ -z ${DRAINED[$name]} || " ${*} " != *" $name "* ]] || reopen "$name"
  done
  fail "$1 was not drained within $TIMEOUT s, and stays as it is. Move the pods named above or ease their disruption budget, or raise k3s.timeout."
}

# K3s takes a server out of etcd before it lets its Node go.
remove_node() {
  change delete node "$1" --ignore-not-found --wait=false
  retry "$TIMEOUT" is_gone "$1" || fail "the Node $1 is still there after $TIMEOUT s. See 'journalctl -u k3s' on $HOSTNAME."
  change -n kube-system delete secret "$1.node-password.k3s" --ignore-not-found
}

is_gone() {
  look && ! is_listed "$1"
}

check_quorum() {
  local name servers=0 others=0
  [[ ${IS_SERVER[$1]} ]] && answers "$1" || return 0
  for name in "${!IS_SERVER[@]}"; do
    [[ ${IS_SERVER[$name]} ]] || continue
    ((++servers))
    if [[ $name != "$1" ]] && answers "$name"; then
      ((++others))
    fi
  done
  ((servers == 1 || others > servers / 2)) ||
    fail "was left as it is: only $others of the other $((servers - 1)) servers answer, and etcd needs $((servers / 2 + 1)). Mend or replace those first."
}

has_room_elsewhere() {
  local name
  for name in "${!READY[@]}"; do
    [[ $name != "$1" && ${READY[$name]} == True && ${CORDONED[$name]} != true ]] && return
  done
  return 1
}

make_way() {
  local name=${FORMERLY:-$NODE}
  must_look
  # An edit that was refused and then taken back leaves nothing to make way for.
  is_listed "$name" && [[ $FORMERLY || ${HAS_CHANGE[$name]} != "$CHANGE" ]] || return 0
  if [[ ${RUNS[$name]} != "$VERSION" ]]; then
    [[ -z ${IS_SERVER[$name]} ]] || check_skew "${RUNS[$name]}"
    curl -fsSL --retry 2 --max-time 30 -o /dev/null "$CHECKSUMS_URL" ||
      fail "was left as it is, as $CHECKSUMS_URL cannot be downloaded. Check k3s.version and k3s.releasesUrl."
  fi
  check_quorum "$name"
  if has_room_elsewhere "$name"; then
    cordon "$name"
    drain "$name"
  fi
  if [[ $FORMERLY ]]; then
    remove_node "$name"
  else
    change label --overwrite node "$name" "keelson/change=$CHANGE"
  fi
}

# unwanted [true] lists the agents, or the servers, that this stack made and no longer has. Nodes that joined by hand have no life.
unwanted() {
  local name
  local -A wanted=()
  for name in "${NAMES[@]}"; do
    wanted[$name]=true
  done
  for name in "${!HAS_LIFE[@]}"; do
    [[ -z ${HAS_LIFE[$name]} || ${wanted[$name]:-} || ${IS_SERVER[$name]} != "${1:-}" ]] || echo "$name"
  done | sort
}

# etcd admits no member while one is dead, and lets no living one go if that would cost the quorum.
dismiss_dead_servers() {
  local name
  for name in $(unwanted true); do
    answers "$name" || remove_node "$name"
  done
}

vacate() {
  must_look
  dismiss_dead_servers
  if is_listed "$NODE" && [[ ${HAS_LIFE[$NODE]} != "$LIFE" ]]; then
    remove_node "$NODE"
  fi
}

dismiss_unwanted() {
  local name leaving
  dismiss_dead_servers
  mapfile -t leaving < <(unwanted && unwanted true)
  # No pod should move to a node that goes next.
  for name in "${leaving[@]}"; do
    cordon "$name"
  done
  for name in "${leaving[@]}"; do
    drain "$name" "${leaving[@]}"
    remove_node "$name"
  done
}
