#!/usr/bin/env bash
# Takes K3s off a host that outlives the stack. Its data disks stay, mounted.

# K3s's uninstaller deletes these, and whatever is mounted in them.
DEFAULT_DATA=/var/lib/rancher/k3s
K3S_FOLDERS=(/var/lib/kubelet /var/lib/cni /run/k3s /run/flannel "$ETC" "$DEFAULT_DATA")

check_removable() {
  local folder
  for folder in "${K3S_FOLDERS[@]}"; do
    # Where the root is not shared, the kubelet mounts its folder on itself.
    ! mountpoint -q "$folder" || [[ $(findmnt -no FSROOT "$folder") == "$folder" ]] ||
      fail "$folder is a mount point, and uninstalling K3s would empty it. Stop K3s and unmount it first."
  done
}

remove_k3s() {
  local uninstaller log target targets=() i aside=/run/keelson-mounts
  check_removable
  progress 'uninstalling K3s'
  stop_pods
  # What the host's owner has mounted in K3s's folder, such as a disk for local-path volumes, is put back afterwards.
  while read -r target; do
    targets+=("$(printf %b "$target")")
  done < <(mounts_below "$DEFAULT_DATA" | sort -u)
  for i in "${!targets[@]}"; do
    mkdir -p "$aside/$i"
    mount --bind --make-private "${targets[i]}" "$aside/$i"
  done
  unmount_below "${K3S_FOLDERS[@]}"
  for uninstaller in "$BIN"/k3s{,-agent}-uninstall.sh; do
    [[ ! -x $uninstaller ]] || log=$("$uninstaller" 2>&1 9>&-) || fail "$uninstaller failed: $(tail -n 15 <<<"$log")"
  done
  # The uninstaller leaves the node's password. It also deletes itself, so one that was cut short cannot run again.
  rm -rf --one-file-system "$ETC" "$DEFAULT_DATA" "$BIN/k3s" /etc/rancher/node "$STATE"/{installed,applied,started,renewals}
  for i in "${!targets[@]}"; do
    mkdir -p "${targets[i]}"
    mount --bind "$aside/$i" "${targets[i]}"
    umount "$aside/$i"
  done
}

remove_preparations() {
  remove_parts all
  [[ ! -f $STATE/openings ]] || "$FIREWALL_HOOK" remove
  rm -rf "${START_CONDITION%/*}" "$STATE" "$UNITS"/k3s{,-agent}.service.d/keelson.conf
  systemctl daemon-reload
}

leave_host() {
  remove_k3s
  remove_preparations
}

# unprepare is for a host that a node moves away from before K3s was installed there.
unprepare() {
  take_lock
  read_owner
  if ! has_k3s && [[ $OWNER_CLUSTER == "$CLUSTER" && $OWNER_NODE == "$NODE" ]]; then
    remove_preparations
  fi
}

# uninstall leaves a host alone that has since become another node, or another stack's.
uninstall() {
  take_lock
  read_owner
  if has_our_k3s && [[ $OWNER_NODE == "$NODE" ]]; then
    leave_host
  fi
}
