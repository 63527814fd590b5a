#!/usr/bin/env bash
# The etcd-membership step runs on another server before a server starts or restarts, and reports whether that one must join etcd.
# Values: ADDRESS, LIFE, HAS_DATA, IS_LAST, SERVER_COUNT. Lists: STAYING; OTHER_TOKEN, the servers that a rotation has not restarted yet.

# Delete the Node of an earlier installation: pods may have been scheduled on it since the drain, and its etcd annotations are stale.
delete_former_node() {
  kubectl_retry get nodes -l "keelson/life,keelson/life!=$LIFE" --field-selector "metadata.name=$NODE" -o name
  [[ $OUTPUT != *"node/$NODE"* ]] || delete_node "$NODE"
}

HEALTHY=()

# shellcheck disable=SC2153
check_membership() {
  local address peers=()
  require_our_k3s
  if [[ $HAS_DATA == true ]] && ! retry 10 load_members; then
    result servers "$SERVER_COUNT"
    # With no quorum this server cannot get Ready before the others are back too.
    [[ $IS_LAST == true ]] || result wait false
    return
  fi
  ((${#HEALTHY[@]} > 0)) || require_members "$TIMEOUT"
  if [[ $HAS_DATA == false ]] || ! is_member "$ADDRESS"; then
    remove_dead_members
    ! is_member "$ADDRESS" || remove_member "$ADDRESS"
    delete_former_node
    result join true
  fi
  for address in "${HEALTHY[@]}"; do
    is_among "$address" "$ADDRESS" "${OTHER_TOKEN[@]}" || peers+=("$address")
  done
  result servers "$SERVER_COUNT"
  result peers "${peers[*]}"
}
