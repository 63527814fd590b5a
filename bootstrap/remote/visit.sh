#!/usr/bin/env bash
# What the program asks of a host before any step goes there. It runs as the login's user, changes nothing, and is not stored.

visit() {
  local said
  result clock "$(date +%s)"
  # This is where `ufw limit`, and other rules with the match "recent", count connections. So does kube-proxy, for session affinity.
  ! compgen -G '/proc/net/xt_recent/*' | grep -v /KUBE- >/dev/null || result counts-logins true
  ((EUID == 0)) || said=$(sudo -n true 2>&1) || result sudo "${said//$'\n'/ } "
}
