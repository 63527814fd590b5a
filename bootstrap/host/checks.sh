#!/usr/bin/env bash
# Inspects a host, and changes nothing. The state stores this script for each node, so it is kept small: it reports facts, which facts.go parses.
# Values: MODULES, and DATA_DIR where K3s's folder is not its default.

PROBLEMS=()
CLOUD_INIT_RUN=/run/cloud-init

# problem notes a finding and goes on, so that one run names them all.
problem() {
  PROBLEMS+=("$*")
}

stop_on_problems() {
  if ((${#PROBLEMS[@]} > 0)); then
    fail "cannot be a node, and was not changed:$(printf '\n  - %s' "${PROBLEMS[@]}")"
  fi
}

check_os() {
  local ID='' VERSION_ID='' PRETTY_NAME=''
  eval "$(grep -E '^(ID|VERSION_ID|PRETTY_NAME)=' /etc/os-release)"
  case "$ID $VERSION_ID" in
    'debian 12' | 'debian 13' | 'ubuntu 22.04' | 'ubuntu 24.04') ;;
    *) problem "It runs ${PRETTY_NAME:-an unknown system}. Use Debian 12 or 13, or Ubuntu 22.04 or 24.04." ;;
  esac
  case "$(uname -m)" in
    x86_64 | aarch64) ;;
    *) problem "Its architecture is $(uname -m). Use amd64 or arm64." ;;
  esac
  [[ -d /run/systemd/system ]] || problem "It was not booted with systemd, which K3s runs under."
}

await_cloud_init() {
  [[ -d $CLOUD_INIT_RUN ]] && command -v cloud-init >/dev/null || return 0
  # Running `cloud-init status` takes longer than all other checks together, so skip it if cloud-init's files show success.
  [[ ! -e $CLOUD_INIT_RUN/disabled ]] && ! grep -qsF '"errors": []' "$CLOUD_INIT_RUN/result.json" || return 0
  local status=0
  progress 'waiting for cloud-init to finish'
  timeout "$TIMEOUT" cloud-init status --wait >/dev/null || status=$?
  case $status in
    # 2 means warnings only.
    0 | 2) ;;
    124) problem "cloud-init is still running after $TIMEOUT s. See /var/log/cloud-init-output.log." ;;
    *) problem "cloud-init failed. See /var/log/cloud-init-output.log: $(cloud-init status --long 2>&1 | tail -n 8 | tr '\n' ' ')" ;;
  esac
}

# report_mount NAME PATH describes the filesystem that holds the path, or would hold it.
report_mount() {
  local path=$2
  until [[ -e $path ]]; do
    path=$(dirname "$path")
  done
  result "$1" "$(findmnt -rnbo TARGET,FSTYPE,VFS-OPTIONS,AVAIL -T "$path" | tail -n 1)"
}

# report_traits names what is unusual about the host.
report_traits() {
  local module
  [[ -f /sys/fs/cgroup/cgroup.controllers ]] || echo cgroup-v1
  grep -qsw memory /sys/fs/cgroup/cgroup.controllers || [[ -d /sys/fs/cgroup/memory ]] || echo no-memory-cgroup
  # In a container modprobe fails even for what the kernel has.
  grep -qw overlay /proc/filesystems || modprobe -qn overlay || echo no-overlay
  [[ -d /proc/sys/net/bridge ]] || modprobe -qn br_netfilter || echo no-br_netfilter
  for module in $MODULES; do
    [[ -d /sys/module/$module ]] || modprobe -qn "$module" || systemd-detect-virt -cq || echo "no-$module"
  done
  [[ $(ip route show default) ]] || echo no-default-route
  ! grep -qsiE '^[^#]*https?_proxy=.?\w' /etc/environment || echo proxy
}

check_host() {
  check_os
  stop_on_problems
  await_cloud_init
  report_identity
  result size "$(nproc) $(awk '/^MemTotal:/ { print $2 }' /proc/meminfo)"
  result traits "$(report_traits | xargs)"
  report_mount data-fs "${DATA_DIR:-/var/lib/rancher/k3s}"
  report_mount bin-fs /usr/local/bin
  report_mount state-fs /var/lib/keelson
  hooks check
  for disk in "${!DISK_NAMES[@]}"; do
    check_disk "$disk" problem
  done
}
