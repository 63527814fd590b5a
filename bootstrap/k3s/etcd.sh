#!/usr/bin/env bash
# Runs on a server. Reads etcd's members and their health, and holds the one quorum rule.

# /ping answers without etcd. /readyz does so only if that server's own member is part of a quorum.
is_healthy() {
  kube --server "https://$1:6443" --request-timeout 4s get --raw /readyz &>/dev/null
}

# The password goes to curl on standard input, and so is in no process list.
ask_members() {
  sed 's/[\\"]/\\&/g; s/.*::\(server:.*\)/user = "\1"/' "$DATA/server/token" |
    curl -fs -K - --noproxy '*' --max-time 5 --cacert "$DATA/server/tls/server-ca.crt" "https://$1:6443/db/info"
}

# load_members sets MEMBER, the members' names by address, and the lists VOTERS and HEALTHY. It fails if no server in APIS has a quorum.
load_members() {
  local api listing='' entry address
  declare -gA MEMBER=()
  VOTERS=() HEALTHY=()
  for api in "${APIS[@]}"; do
    # Where etcd does not answer, some releases make up a list of one member without an ID.
    is_healthy "$api" && listing=$(ask_members "$api") && [[ $listing == *'"ID"'* ]] && break
    listing=''
  done
  [[ $listing ]] || return 1
  while read -r entry; do
    [[ $entry =~ \"peerURLs\":\[\"https?://([0-9.]+): ]] || continue
    address=${BASH_REMATCH[1]}
    MEMBER[$address]=$(sed -n 's/.*"name":"\([^"]*\)".*/\1/p' <<<"$entry")
    [[ $entry != *'"isLearner":true'* ]] || continue
    VOTERS+=("$address")
    ! is_healthy "$address" || HEALTHY+=("$address")
  done < <(grep -o '{[^{}]*}' <<<"$listing")
  ((${#HEALTHY[@]} > 0)) && APIS=("${HEALTHY[@]}")
}

is_member() {
  [[ ${MEMBER[$1]+yes} ]]
}

is_among() {
  [[ " ${*:2} " == *" $1 "* ]]
}

# keeps_quorum ADDRESS stops|leaves holds if the other healthy voters are still a majority after this member has stopped or left.
keeps_quorum() {
  local voters=${#VOTERS[@]} others=${#HEALTHY[@]}
  if is_among "$1" "${HEALTHY[@]}"; then
    others=$((others - 1))
  elif [[ $2 == stops ]]; then
    return 0
  fi
  if [[ $2 == leaves ]] && is_among "$1" "${VOTERS[@]}"; then
    voters=$((voters - 1))
  fi
  # A cluster of one has no quorum to keep while it restarts.
  [[ $2 == stops && $voters == 1 ]] || ((others > voters / 2))
}

reload_and_keeps_quorum() {
  load_members && keeps_quorum "$@"
}

# require_quorum ADDRESS stops|leaves retries for a while, as every server fails its health check briefly during a leader election.
require_quorum() {
  keeps_quorum "$@" || retry 15 reload_and_keeps_quorum "$@" ||
    fail "the server at $1 was left as it is, as etcd would lose its quorum without it: ${#HEALTHY[@]} of its ${#VOTERS[@]} members are healthy." \
      "First repair, rebuild or remove the others, or finish adding servers, in an update that changes nothing else."
}

require_members() {
  WAITING="for etcd's quorum" retry "${1:-20}" load_members ||
    fail "etcd has no quorum: no server of ${APIS[*]} is healthy. Bring a majority of them back, or set k3s.restore."
}

has_left() {
  load_members && ! is_member "$1"
}

is_gone() {
  load_node "$1" && [[ -z $KUBELET_VERSION ]]
}

delete_node() {
  kubectl_retry delete node "$1" --ignore-not-found --wait=false
  retry "$TIMEOUT" is_gone "$1" || fail "the Node $1 is still there after $TIMEOUT s. See 'journalctl -u k3s' on the servers."
  kubectl_retry -n kube-system delete secret "$1.node-password.k3s" --ignore-not-found
}

has_finalizer() {
  try_kube get node "$1" -o 'jsonpath={.metadata.finalizers}' && [[ $OUTPUT == *etcd* ]]
}

# register_member ADDRESS NAME creates a Node for an etcd member that has none, as after a failed join.
# K3s removes a member from etcd only when its Node is deleted.
register_member() {
  local prefix=etcd.k3s.cattle.io
  kube apply -f - &>/dev/null <<<'{"apiVersion":"v1","kind":"Node","metadata":{"name":"'"$2"'",
    "labels":{"node-role.kubernetes.io/etcd":"true","keelson/life":"none"},
    "annotations":{"'$prefix'/node-name":"'"${MEMBER[$1]}"'","'$prefix'/node-address":"'"$1"'"}}}' && has_finalizer "$2"
}

# remove_member ADDRESS takes a server out of etcd and deletes its Node.
remove_member() {
  local name address others=() annotation='.metadata.annotations.etcd\.k3s\.cattle\.io/node-name'
  require_quorum "$1" leaves
  for address in "${HEALTHY[@]}"; do
    [[ $address == "$1" ]] || others+=("$address")
  done
  APIS=("${others[@]}")
  is_member "$1" || return 0
  progress "removing the etcd member at $1"
  kubectl_retry get nodes -l node-role.kubernetes.io/etcd -o "jsonpath={range .items[*]}{.metadata.name} {$annotation}{\"\\n\"}{end}"
  name=$(awk -v member="${MEMBER[$1]}" 'NF == 2 && $2 == member { print $1; exit }' <<<"$OUTPUT")
  if [[ -z $name ]]; then
    name=keelson-member-${1//./-}-$SRANDOM
    retry "$TIMEOUT" register_member "$1" "$name" || fail "K3s does not take up the etcd member at $1 for removal. See 'journalctl -u k3s' on the servers."
  fi
  kubectl_retry delete node "$name" --ignore-not-found --wait=false
  retry "$TIMEOUT" has_left "$1" || fail "the etcd member at $1 is still there after $TIMEOUT s. See 'journalctl -u k3s' on the servers."
  delete_node "$name"
}

# has_dead_member ADDRESS... leaves the first of them that is a voter and not healthy in DEAD.
has_dead_member() {
  for DEAD; do
    is_among "$DEAD" "${VOTERS[@]}" && ! is_among "$DEAD" "${HEALTHY[@]}" && return
  done
  return 1
}

are_all_healthy() {
  load_members && ! has_dead_member "$@"
}

# remove_dead_members makes a join possible: etcd accepts no new member while another is down.
# It fails if the dead member is in STAYING, the addresses of the servers that keep their data.
remove_dead_members() {
  local address
  if has_dead_member "${STAYING[@]}" && ! retry 15 are_all_healthy "${STAYING[@]}"; then
    fail "was left as it is: only ${#HEALTHY[@]} of etcd's ${#VOTERS[@]} members are healthy, and its quorum admits no server while the one at $DEAD is down." \
      "Repair, rebuild or remove that one first."
  fi
  for address in "${!MEMBER[@]}"; do
    is_among "$address" "${HEALTHY[@]}" "${STAYING[@]}" || remove_member "$address"
  done
}
