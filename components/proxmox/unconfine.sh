#!/usr/bin/env bash
# Lifts the confinement of a privileged container, which the API cannot do. Runs on its Proxmox host. Values: VMID.

RAW_KEYS=('lxc.apparmor.profile: unconfined' 'lxc.cgroup2.devices.allow: a' 'lxc.cap.drop:' 'lxc.mount.auto: proc:rw sys:rw')

# The current settings end where the first snapshot's begin.
add_raw_keys() {
  local file=/etc/pve/lxc/$VMID.conf current snapshots key missing=()
  current=$(sed '/^\[/,$d' "$file")
  snapshots=$(sed -n '/^\[/,$p' "$file")
  for key in "${RAW_KEYS[@]}"; do
    grep -qx "$key *" <<<"$current" || missing+=("$key")
  done
  ((${#missing[@]} > 0)) || return 0
  printf '%s\n' "$current" "${missing[@]}" ${snapshots:+"" "$snapshots"} >"$file.keelson"
  mv "$file.keelson" "$file"
}

unconfine() {
  # Proxmox VE holds the same lock while it edits the file.
  mkdir -p /run/lock/lxc
  {
    flock -w "$TIMEOUT" 9 || fail "container $VMID is locked. Wait for the task that holds it, then run pulumi up again."
    add_raw_keys
  } 9>>"/run/lock/lxc/pve-config-$VMID.lock"
  # This file is written at each start, so it shows what the container runs with.
  if ! grep -qs '^lxc.apparmor.profile = unconfined' "/var/lib/lxc/$VMID/config"; then
    pct reboot "$VMID" >&2 || fail "container $VMID did not restart. See 'pct start $VMID --debug' on its host."
  fi
}
