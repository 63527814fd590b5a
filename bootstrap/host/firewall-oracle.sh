#!/usr/bin/env bash
# For the firewall of Oracle's images.

# Oracle's chain blocks the iSCSI and metadata services for all but root, but sees only the host's own traffic.
# This blocks them for pods too, except for DNS. It uses the mangle table, because K3s's ACCEPT rules come first in the filter table.
guard_instance_services() {
  iptables -w -S InstanceServices &>/dev/null || return 0
  local protocol rule
  for protocol in tcp udp; do
    rule=(FORWARD -d 169.254.0.0/16 -p "$protocol" ! --dport 53 -m comment --comment keelson -j DROP)
    iptables -w -t mangle -C "${rule[@]}" 2>/dev/null || iptables -w -t mangle -A "${rule[@]}"
  done
}
