#!/usr/bin/env bash
# The facts by which hosts are compared with each other. Needs no privileges. Values: PRIVATE_IP.

report_identity() {
  local link
  # systemd's documentation says not to expose the machine ID itself, so this reports a digest.
  [[ ! -s /etc/machine-id ]] || result machine-id "$(sha256sum /etc/machine-id | cut -c -12)"
  result addresses "$(ip -4 -o address show scope global | awk '{ print $2 "," $4 "," ($0 ~ "dynamic") }' | xargs)"
  if read -r _ link _ < <(ip -4 -o address show to "$PRIVATE_IP"); then
    result mtu "$(ip -o link show "$link" | awk '{ print $5 }')"
  fi
}
