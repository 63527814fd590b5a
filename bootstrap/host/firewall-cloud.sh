#!/usr/bin/env bash
# For a machine that its cloud's own firewall guards. Its image ends both chains with a rule that rejects all but SSH.

CLOUD_HOOK=/usr/local/lib/keelson/open-cloud-image SAVED_RULES=/etc/iptables/rules.v4
# For find_firewall.
# shellcheck disable=SC2034
IGNORED='|InstanceServices'

open_cloud_image() {
  local chain
  guard_instance_services
  for chain in INPUT FORWARD; do
    while iptables -w -D "$chain" -j REJECT --reject-with icmp-host-prohibited 2>/dev/null; do :; done
  done
}

# K3s's unit runs the hook at every start. Saving the live rules instead would also save K3s's own.
on_prepare_cloud_image() {
  if [[ -f $SAVED_RULES ]]; then
    sed -Ei '/^-A (INPUT|FORWARD) -j REJECT --reject-with icmp-host-prohibited *$/d' "$SAVED_RULES"
  fi
  put "$CLOUD_HOOK" 755 '#!/bin/bash -e' "$(declare -f guard_instance_services open_cloud_image)" open_cloud_image
  put "$UNITS/$UNIT.service.d/keelson-cloud.conf" 644 '[Unit]' After=netfilter-persistent.service '[Service]' "ExecStartPre=$CLOUD_HOOK"
  open_cloud_image
}

on_removal_cloud_image() {
  rm -f "$UNITS"/k3s{,-agent}.service.d/keelson-cloud.conf
  systemctl daemon-reload
  rm -f "$CLOUD_HOOK"
}
