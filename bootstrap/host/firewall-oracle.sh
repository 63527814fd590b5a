#!/usr/bin/env bash
# For the firewall of Oracle's images.

# Oracle's chain keeps all but root from the iSCSI and metadata services, but sees only the host's own traffic.
# This does the same for pods, and leaves them DNS. It is in the mangle table, as K3s accepts first in the other.
guard_instance_services() {
  iptables -w -S InstanceServices &>/dev/null || return 0
  local protocol rule
  for protocol in tcp udp; do
    rule=(FORWARD -d 169.254.0.0/16 -p "$protocol" ! --dport 53 -m comment --comment keelson -j DROP)
    iptables -w -t mangle -C "${rule[@]}" 2>/dev/null || iptables -w -t mangle -A "${rule[@]}"
  done
}
