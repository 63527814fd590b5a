#!/usr/bin/env bash
# Detects a new host's firewall during the program's first login there. It needs firewall-find.sh.

# This is the same search as in the prepare step. If sudo fails, the visit reports that separately.
on_visit_firewall() {
  local sudo=()
  ((EUID == 0)) || sudo=(sudo -n)
  ! systemctl -q is-active firewalld 2>/dev/null || result foreign-firewall firewalld
  "${sudo[@]}" bash <<<"PATH=$PATH STATE=/var/lib/keelson FIREWALL_HOOK=; $(declare -f result find_firewall); find_firewall" 2>/dev/null || true
}
