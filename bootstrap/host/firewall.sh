#!/usr/bin/env bash
# Lets K3s through the host's firewall, and opens nothing else in it.
# Values: POD_CIDR, SERVICE_CIDR, CLOUD_FIREWALL.

FIREWALL_HOOK=/usr/local/lib/keelson/open-firewall
SAVED_RULES=/etc/iptables/rules.v4

# allow CHAIN MATCH... accepts traffic just before the chain would drop it, and so behind K3s's network policies.
allow() {
  local rules position rule=("${@:2}" -m comment --comment keelson -j ACCEPT)
  rules=$(iptables -w -S "$1")
  position=$(awk '$3 == "-j" && $4 ~ /^(DROP|REJECT)$/ { print NR - 1; exit }' <<<"$rules")
  if [[ -z $position && $rules != "-P $1 DROP"* ]] || iptables -w -C "$1" "${rule[@]}" 2>/dev/null; then
    return 0
  fi
  iptables -w -I "$1" "${position:-$(wc -l <<<"$rules")}" "${rule[@]}"
}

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

open_firewall() {
  local chain range
  guard_instance_services
  # A cloud's image ends both chains with this rule, and the cloud's own firewall does the guarding there.
  if [[ $CLOUD_FIREWALL == true ]]; then
    for chain in INPUT FORWARD; do
      while iptables -w -D "$chain" -j REJECT --reject-with icmp-host-prohibited 2>/dev/null; do :; done
    done
  fi
  # Any other closed firewall is somebody's decision, and gets only the openings that K3s documents.
  allow INPUT -p tcp --dport 6443
  allow INPUT -s "$SUBNET" -p tcp -m multiport --dports 2379,2380,5001,10250
  allow INPUT -s "$SUBNET" -p udp -m multiport --dports 8472,51820
  for range in "$POD_CIDR" "$SERVICE_CIDR"; do
    allow INPUT -s "$range"
    allow FORWARD -s "$range"
    allow FORWARD -d "$range"
  done
}

# K3s's unit runs the hook at every start. Saving the live rules instead would also save K3s's own.
install_firewall_hook() {
  read -r _ SUBNET < <(private_link)
  if [[ $CLOUD_FIREWALL == true && -f $SAVED_RULES ]]; then
    sed -Ei '/^-A (INPUT|FORWARD) -j REJECT --reject-with icmp-host-prohibited *$/d' "$SAVED_RULES"
  fi
  put "$FIREWALL_HOOK" 755 '#!/bin/bash -e' "$(declare -p SUBNET POD_CIDR SERVICE_CIDR CLOUD_FIREWALL)" "$(declare -f allow guard_instance_services open_firewall)" open_firewall
  "$FIREWALL_HOOK"
}
