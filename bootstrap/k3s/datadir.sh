#!/usr/bin/env bash
# K3s's data in a folder of the user's choice. That may be on a disk that outlives the machine, and so hold an earlier installation.
# Values: DATA_DIR, empty for K3s's default.

# This file in the data folder names the installation that owns the data. It is emptied when that installation is removed.
DATA_MARK=keelson-owner

# Of K3s's own folders only the snapshots stay. Local-path volumes are in storage, which is never touched.
clear_data_dir() {
  local entry
  require_no_mounts_in "$1"
  for entry in "$1"/{agent,data,server/*,server/db/*}; do
    [[ $entry == "$1/server/db" || $entry == "$1/server/db/snapshots" ]] || rm -rf --one-file-system "$entry"
  done
  rmdir "$1/server/db" "$1/server" 2>/dev/null || true
  [[ ! -d $1 ]] || : >"$1/$DATA_MARK"
}

require_no_mounts_in() {
  local mount
  mount=$(findmnt -rn -o TARGET | awk -v own="^$1/(agent|data|server)(/|$)" '$0 ~ own && !/\/db\/snapshots$/ && !seen++')
  [[ -z $mount ]] || fail "$mount is a mount point, and removing K3s's data would empty it. Stop K3s and unmount it first."
}

# check_data_dir looks at the folder as it is once the disks are mounted.
check_data_dir() {
  local cluster='' entry holder=$DATA_DIR
  if [[ -f $DATA_DIR/$DATA_MARK ]]; then
    read -r cluster _ <"$DATA_DIR/$DATA_MARK" || true
    [[ ${cluster:-$CLUSTER} == "$CLUSTER" ]] ||
      fail "its dataDir $DATA_DIR holds the K3s data of another stack. Move that away, or choose another folder."
  else
    for entry in "$DATA_DIR"/{agent,data,server}; do
      [[ ! -e $entry ]] || fail "its dataDir already has $entry, which K3s would take for its own. Move that away, or choose another folder."
    done
  fi
  until [[ -e $holder ]]; do
    holder=$(dirname "$holder")
  done
  [[ -d $holder ]] || fail "cannot make its dataDir, as $holder is a file. Choose another folder."
  [[ ,$(findmnt -no OPTIONS -T "$holder" | tail -n 1), != *,noexec,* ]] ||
    fail "its dataDir $DATA_DIR is mounted noexec, and K3s runs its programs from there. Mount it without that option."
}

# use_data_dir makes the folder this installation's, and points the rest of the step at it.
# shellcheck disable=SC2034
use_data_dir() {
  local drop_in=$UNITS/$UNIT.service.d/keelson-data-dir.conf
  DATA=${DATA_DIR:-/var/lib/rancher/k3s}
  DB=$DATA/server/db KUBELET_KUBECONFIG=$DATA/agent/kubelet.kubeconfig
  KUBECONFIG=$KUBELET_KUBECONFIG
  if [[ $DATA_DIR ]]; then
    check_data_dir
    grep -qsxF "$CLUSTER $LIFE" "$DATA/$DATA_MARK" || clear_data_dir "$DATA"
    put "$DATA/$DATA_MARK" 644 "$CLUSTER $LIFE"
    put "$STATE/data-dir" 644 "$DATA"
    # Without its disk, K3s would start afresh in the empty mount point.
    put "$drop_in" 644 '[Unit]' "RequiresMountsFor=$DATA" "AssertPathExists=$DATA/$DATA_MARK"
  else
    rm -f "$STATE/data-dir" "$drop_in"
  fi
  systemctl daemon-reload
}

has_moved() {
  [[ $DATA != "${DATA_DIR:-/var/lib/rancher/k3s}" ]]
}

# A host that still runs an earlier installation keeps its folder until the apply step has removed that.
on_mounted_data_dir() {
  if [[ $OWNER_LIFE != "$LIFE" ]]; then
    [[ -z $DATA_DIR ]] || check_data_dir
    [[ ! -f $STATE/data-dir ]] || require_no_mounts_in "$DATA"
  elif has_moved && [[ -f $STATE/started || -f $STATE/restoration ]]; then
    fail "has its data in $DATA, and K3s cannot move that. Set its dataDir back, or raise its generation too."
  else
    use_data_dir
  fi
}

on_claim_data_dir() {
  if has_moved && [[ -f $STATE/data-dir ]]; then
    clear_data_dir "$DATA"
  fi
  use_data_dir
}

on_removal_data_dir() {
  [[ -f $STATE/data-dir ]] || return 0
  # A host that was dead when its node left may come back as a new node, with that K3s still running.
  [[ ! -e $BIN/k3s ]] || remove_k3s
  clear_data_dir "$DATA"
  rm -f "$STATE/data-dir" "$UNITS"/k3s{,-agent}.service.d/keelson-data-dir.conf
}
