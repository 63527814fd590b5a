#!/usr/bin/env bash
# Finds out whether a host can be a node. Changes nothing.
# Values: PRIVATE_IP, LEAST_MEMORY_MIB.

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
  # Starting cloud-init costs more than all other checks together, so its own files answer where all is well.
  [[ ! -e $CLOUD_INIT_RUN/disabled ]] && ! grep -qsF '"errors": []' "$CLOUD_INIT_RUN/result.json" || return 0
  local status=0
  timeout "$TIMEOUT" cloud-init status --wait >/dev/null || status=$?
  case $status in
    0 | 2) ;; # 2 means warnings only.
    124) problem "cloud-init is still running after $TIMEOUT s. See /var/log/cloud-init-output.log." ;;
    *) problem "cloud-init failed. See /var/log/cloud-init-output.log: $(cloud-init status --long 2>&1 | tail -n 8 | tr '\n' ' ')" ;;
  esac
}

check_capacity() {
  local memory free
  memory=$(awk '/^MemTotal:/ { print int($2 / 1024) }' /proc/meminfo)
  ((memory >= LEAST_MEMORY_MIB)) || problem "It has $memory MiB of memory. Its role needs $LEAST_MEMORY_MIB MiB."
  free=$(df -Pm /var/lib | awk 'END { print $4 }')
  ((free >= 1024)) || problem "/var/lib has $free MiB free. K3s needs 1024 MiB."
}

check_kernel() {
  if ! grep -qsw memory /sys/fs/cgroup/cgroup.controllers && [[ ! -d /sys/fs/cgroup/memory ]]; then
    problem "The memory cgroup is off. Add 'cgroup_memory=1 cgroup_enable=memory' to the kernel's command line."
  fi
  # In a container modprobe fails even for what the kernel has.
  grep -qw overlay /proc/filesystems || modprobe -qn overlay ||
    problem "The kernel has no overlay module. For a container, load it on its host."
  [[ -d /proc/sys/net/bridge ]] || modprobe -qn br_netfilter ||
    problem "The kernel has no br_netfilter module. For a container, load it on its host."
}

check_address() {
  local addresses
  addresses=$(ip -4 -o address show scope global | awk '{ sub("/.*", "", $4); printf " %s", $4 }')
  [[ "$addresses " == *" $PRIVATE_IP "* ]] ||
    problem "It does not have the address $PRIVATE_IP, only:$addresses. Correct its address in the stack file."
}

check_host() {
  check_os
  stop_on_problems
  await_cloud_init
  check_capacity
  check_kernel
  check_address
  hooks check
  for disk in "${!DISK_NAMES[@]}"; do
    check_disk "$disk" problem
  done
}
