#!/usr/bin/env bash
# Stops containers and releases their mounts. K3s's own k3s-killall.sh is not safe for this: it deletes files through a mount that is busy.

SHIMS=${DATA##*/}'/data/[^/]*/bin/containerd-shim'

has_no_containers() {
  ! pgrep -P "$1" >/dev/null
}

stop_pods() {
  local shims
  stop_k3s
  shims=$(pgrep -d , -f "$SHIMS") || return 0
  pkill -P "$shims" || true
  retry 30 has_no_containers "$shims" || pkill -KILL -P "$shims" || true
  pkill -KILL -f "$SHIMS" || true
}

# mounts_below FOLDER... lists each mount before those that it covers, and spelt as findmnt escapes it.
mounts_below() {
  local folder
  for folder; do
    findmnt -rn -o TARGET | awk -v folder="$folder/" 'index($0, folder) == 1' | sort -r
  done
}

try_unmounting() {
  local target
  while read -r target; do
    umount "$(printf %b "$target")" 2>/dev/null || true
  done < <(mounts_below "$@")
  [[ -z $(mounts_below "$@") ]]
}

unmount_below() {
  retry 20 try_unmounting "$@" || fail "cannot unmount $(mounts_below "$@" | head -n 1), so nothing was deleted. Stop what uses it."
}
