#!/usr/bin/env bash
# For Checks, whose callers read no facts and expect the script itself to complain. Values: PRIVATE_IP, LEAST_MEMORY_MIB.

on_check_limits() {
  local memory free trait
  memory=$(awk '/^MemTotal:/ { print int($2 / 1024) }' /proc/meminfo)
  ((memory >= LEAST_MEMORY_MIB)) || problem "It has $memory MiB of memory. Its role needs $LEAST_MEMORY_MIB MiB."
  free=$(df -Pm /var/lib | awk 'END { print $4 }')
  ((free >= 1024)) || problem "/var/lib has $free MiB free. K3s needs 1024 MiB."
  for trait in $(report_traits); do
    case $trait in
      no-memory-cgroup | no-overlay | no-br_netfilter) problem "Its kernel has no ${trait#no-}." ;;
    esac
  done
  [[ $(ip -4 -o address show to "$PRIVATE_IP") ]] || problem "It does not have the address $PRIVATE_IP."
}
