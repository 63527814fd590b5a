#!/usr/bin/env bash
# A server's part in a drain. It needs server.sh. Values: ADDRESS, LEAVE, RESTORING.

has_other_schedulable_node() {
  kubectl_retry get nodes --field-selector "metadata.name!=$1,spec.unschedulable=false" -o 'jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}'
  [[ $OUTPUT == *True* ]]
}

drain_role() {
  if [[ $RESTORING == true ]]; then
    [[ -z $SNAPSHOT ]] || check_snapshot_outlives_machine
    return
  elif [[ $LEAVE == true ]]; then
    require_members
    remove_dead_members
    ! is_member "$ADDRESS" || require_quorum "$ADDRESS" leaves
  else
    [[ $ON_NODE == false ]] || check_version
    # Without a quorum there is no API to drain with, and no quorum to lose. Go on, as this edit may be the fix.
    retry 10 load_members || return 0
    require_quorum_to_stop "$ADDRESS"
  fi
  hooks drain
  if has_other_schedulable_node "$TARGET" && retry 40 load_node "$TARGET" && [[ $KUBELET_VERSION ]]; then
    cordon "$TARGET"
    drain_node "$TARGET"
  fi
  # A drain takes time, in which another server may have died.
  require_members
  if [[ $LEAVE == false ]]; then
    require_quorum_to_stop "$ADDRESS"
  elif is_member "$ADDRESS"; then
    remove_member "$ADDRESS"
  fi
}
