#!/usr/bin/env bash
# Takes a node out of service before it is upgraded, restarted or rebuilt. It runs on the node, or on a server if the node does not answer.
# Values: ON_NODE, STOP, UNINSTALL, and CHECK_RELEASE where no prepare step has downloaded it. drain-ROLE.sh defines drain_role.

drain() {
  TARGET=${FORMERLY%% *}
  TARGET=${TARGET:-$NODE}
  if [[ $UNINSTALL == true ]] && ! has_k3s; then
    unprepare
    return
  elif [[ $ON_NODE == true ]]; then
    lock_own_host
    has_k3s || return 0
    TARGET=$OWNER_NODE
  else
    require_our_k3s
  fi
  if [[ $CHECK_RELEASE == true ]]; then
    set_release_urls
    download "$CHECKSUMS_URL" /dev/null
    hooks release
  fi
  [[ $UNINSTALL == false ]] || check_removable
  drain_role
  if [[ $UNINSTALL == true ]]; then
    leave_host
  elif [[ $STOP == true ]]; then
    stop_pods
    unmount_data_disks
  fi
}

# A provider may cut a machine's power or pull a disk, and what applications had not yet written would be lost.
unmount_data_disks() {
  local unit
  sync
  unmount_below /var/lib/kubelet /run/k3s
  for unit in $(disk_units); do
    systemctl stop "${unit##*/}" || fail "cannot unmount the data disk of ${unit##*/}. Stop what uses it."
  done
}
