#!/usr/bin/env bash
# The preflight's look at a new host's firewall, during the program's first login there. It follows firewall-find.sh.

# The search is the prepare step's, without a hook to remove. Where sudo fails, the visit itself says so.
on_visit_firewall() {
  local sudo=()
  ((EUID == 0)) || sudo=(sudo -n)
  ! systemctl -q is-active firewalld 2>/dev/null || result foreign-firewall firewalld
  "${sudo[@]}" bash <<<"PATH=$PATH STATE=/var/lib/keelson FIREWALL_HOOK=; $(declare -f result find_firewall); find_firewall" 2>/dev/null || true
}
