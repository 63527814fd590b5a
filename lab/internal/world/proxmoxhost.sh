#!/usr/bin/env bash
# Stands in for pct, modprobe and sysctl on a Proxmox host, depending on the name that it is called by.
# The kernel's state is a folder with a file for each loaded module and each sysctl. The host's containers see it too.
set -euo pipefail
shopt -s nullglob
kernel=/opt/kernel

refuse() {
  echo "${0##*/}: $*" >&2
  exit 1
}

load() {
  case $1 in
    nf_conntrack) [[ -f $kernel/net.netfilter.nf_conntrack_max ]] || echo 65536 >$kernel/net.netfilter.nf_conntrack_max ;;
    overlay | br_netfilter | vxlan | wireguard | ip_tables | ip_vs*) ;;
    *) refuse "FATAL: Module $1 not found" ;;
  esac
  touch "$kernel/$1.ko"
}

assign() {
  [[ -f $kernel/${1%=*} ]] || refuse "cannot stat /proc/sys/${1%=*}: No such file or directory"
  echo "${1#*=}" >"$kernel/${1%=*}"
}

case "${0##*/} ${1:-}" in
  'boot-kernel ')
    rm -f $kernel/*
    echo 128 >$kernel/fs.inotify.max_user_instances
    echo 4194304 >$kernel/fs.inotify.max_user_watches
    while read -r module; do load "$module"; done < <(grep -hs '^[a-z]' /etc/modules-load.d/*.conf /dev/null)
    while read -r setting; do assign "$setting"; done < <(grep -hs '^[a-z]' /etc/sysctl.d/*.conf /dev/null | tr -d ' ')
    ;;
  'modprobe -a') for module in "${@:2}"; do load "$module"; done ;;
  'sysctl -n') cat "$kernel/$2" ;;
  'sysctl -w' | 'sysctl -qw') assign "$2" ;;
  'pct reboot')
    [[ -p /var/lib/lxc/$2/control ]] || refuse "CT $2 not running"
    {
      rm "/var/lib/lxc/$2/config"
      echo reboot >&3
    } 3>"/var/lib/lxc/$2/control"
    until [[ -f /var/lib/lxc/$2/config ]]; do sleep 0.1; done
    ;;
  *) refuse "the lab does not know these arguments: $*" ;;
esac
