#!/usr/bin/env bash
# Sets up a new sandbox. Arguments: the lab's folder, the mirror's address.
set -euo pipefail
dir=$1

mount --make-rprivate /
mount -t proc proc /proc
# This hides the machine's own libvirt and SSH agent sockets, and keeps the lab's network namespaces private.
mount -t tmpfs -o mode=755 run /run
mkdir -p /run/netns /run/libvirt "$dir"/{etc,home/.ssh,mirror}

# ssh finds its files through the password database, not through HOME.
awk -F : -v OFS=: -v home="$dir/home" '$3 == 0 { $6 = home } 1' /etc/passwd >"$dir/etc/passwd"
echo '127.0.0.1 localhost' >"$dir/etc/hosts"
mount --bind "$dir/etc/passwd" /etc/passwd
mount --bind "$dir/etc/hosts" /etc/hosts

hostname operator
ip link set lo up
ip address add "$2/32" dev lo
echo 1 >/proc/sys/net/ipv4/ip_forward
[[ ! -d /proc/sys/net/bridge ]] || echo 0 >/proc/sys/net/bridge/bridge-nf-call-iptables
