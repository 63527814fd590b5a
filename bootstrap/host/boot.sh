#!/usr/bin/env bash
# Tells the program how far a host has come with an upgrade or a reboot. It changes nothing, and is not stored.
# Values: UNIT, and MOUNTS with one on each line.

# Without D-Bus, systemctl answers only root.
as_root() {
  if ((EUID == 0)); then "$@"; else sudo -n "$@"; fi
}

# Check the units before the system's state, because the shutdown stops them. If systemctl does not answer, the host counts as busy.
is_busy() {
  [[ -e /run/keelson.lock ]] && ! as_root flock -n /run/keelson.lock true && return
  as_root systemctl -q is-active keelson-patch keelson-reboot && return
  [[ ! $(as_root systemctl is-system-running) =~ ^(initializing|starting|running|degraded|maintenance)$ ]]
}

on_visit_boot() {
  local mount unmounted=()
  while read -r mount; do
    [[ -z $mount ]] || findmnt -M "$mount" >/dev/null || unmounted+=("$mount")
  done <<<"$MOUNTS"
  result unmounted "${unmounted[*]}"
  [[ ! -e /run/keelson-until-reboot ]] || result same-boot true
  [[ -z $(as_root systemctl list-jobs --no-legend "$UNIT.service") ]] || result k3s-starts true
  as_root systemctl -q is-active "$UNIT" || result k3s-stopped true
  # This result comes last, so the program can tell a complete answer from one that a shutdown has cut short.
  is_busy || result idle true
}
