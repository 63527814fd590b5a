#!/usr/bin/env bash
# The patch and the reboot step. They leave the node drained; its apply step waits until it is Ready, and uncordons it.
# Values: those of a drain. Lists: PATCH_IDS, REBOOT_IDS.

# drain_for_upkeep is harmless on a node that is already drained. On a server it checks the quorum again.
drain_for_upkeep() {
  # shellcheck disable=SC2034
  TARGET=$NODE
  drain_role
}

# reboot_node [ID...] records the requests that this reboot fulfils.
reboot_node() {
  require_valid_sshd
  drain_for_upkeep
  stop_pods
  # K3s's unit leaves its containers running, so they would keep the disks busy. A service of the host's own
  # may still do so now; the shutdown stops that first, and then unmounts.
  (unmount_data_disks) || true
  touch "$UNTIL_REBOOT"
  record_done "$@"
  schedule_reboot
}

is_reboot_due() {
  is_due "${REBOOT_IDS[@]}" || [[ ${#REBOOT_IDS[@]} != 0 && -e $UNTIL_REBOOT ]]
}

patch_host() {
  lock_own_host
  if is_due "${PATCH_IDS[@]}"; then
    download_upgrades
    drain_for_upkeep
    upgrade_packages
    record_done "${PATCH_IDS[@]}"
  fi
  # One reboot serves both keys.
  if [[ $OWNER_LIFE == "$LIFE" ]] && ! is_reboot_due && asks_for_reboot; then
    reboot_node
  fi
}

reboot_host() {
  lock_own_host
  is_reboot_due || return 0
  await_upgrade
  reboot_node "${REBOOT_IDS[@]}"
}
