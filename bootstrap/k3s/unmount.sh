#!/usr/bin/env bash
# For a machine that is about to be deleted, and whose data disks stay.

unmount_kept_disks() {
  take_lock
  read_owner
  # Without an owner, an update has failed between mounting the disks and installing K3s.
  [[ ${OWNER_CLUSTER:-$CLUSTER} == "$CLUSTER" ]] || return 0
  stop_pods
  unmount_data_disks
}
