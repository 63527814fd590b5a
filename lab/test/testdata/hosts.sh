#!/usr/bin/env bash
# Reaches the lab's running hosts through their namespaces, and so without anything that Keelson has reported.
# Arguments: a function of this file, and its own.
set -euo pipefail

# inits prints the first process of each host.
inits() {
  { grep -lsP '^NSpid:\t\d+\t1$' /proc/[0-9]*/status || true; } | cut -d / -f 3
}

# enter INIT SCRIPT [ARG...]
enter() {
  nsenter --target "$1" --mount --net --pid --uts --ipc env -i -C / PATH=/usr/local/bin:/usr/sbin:/usr/bin:/opt/kubernetes \
    bash -ec "$2" bash "${@:3}"
}

init_at() {
  local init
  for init in $(inits); do
    if grep -qsx " *|-- ${1//./\\.}" "/proc/$init/net/fib_trie"; then
      echo "$init"
      return
    fi
  done
  echo "no running host has the address $1" >&2
  return 1
}

# on ADDRESS SCRIPT [ADDRESS SCRIPT]... runs scripts as root.
on() {
  local init
  while (($# > 0)); do
    init=$(init_at "$1")
    enter "$init" "$2"
    shift 2
  done
}

# observe SCRIPT prints what the script prints on each host. A host that stops meanwhile is left out.
observe() {
  local init
  for init in $(inits); do
    enter "$init" "$1" || true
  done
}

# ledgers prints the file "ledger" of each data disk, read from its image.
ledgers() {
  local image
  for image in "$KEELSON_LAB_DIR"/{disks/*,oci/*.img,proxmox/storage/*/*}; do
    debugfs -c -R 'cat /ledger' "$image" 2>/dev/null || true
  done
}

# snapshot PATH ADDRESS... takes a snapshot on the first server, and puts it on all of them in place of earlier ones.
snapshot() {
  local address copy
  copy=$(mktemp)
  on "$2" 'etcdctl snapshot save /root/snapshot >&2; cat /root/snapshot; rm /root/snapshot' >"$copy"
  for address in "${@:2}"; do
    on "$address" "mkdir -p ${1%/*}; rm -f ${1%/*}/snapshot-*; cat >$1; sync -f $1" <"$copy"
  done
  rm "$copy"
}

"$@"
