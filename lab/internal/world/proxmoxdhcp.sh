#!/usr/bin/env bash
# Starts a DHCP server from the hypervisor's image. It reads each file that appears in hosts/ as a reservation.
# Arguments: the image, the server's folder, the bridge, and the range as FIRST,LAST.
set -euo pipefail
image=$1 dir=$2 root=$2/root

mkdir -p "$root" "$dir"/{hosts,upper,work}
mount -t overlay -o "lowerdir=$image,upperdir=$dir/upper,workdir=$dir/work" overlay "$root"
mount -t tmpfs -o mode=755 dev "$root/dev"
cp -a /dev/{null,urandom} "$root/dev"
mount --bind "$dir" "$root/mnt"
chroot "$root" dnsmasq --conf-file=/dev/null --port=0 --user=root --pid-file=/mnt/pid --bind-interfaces --except-interface=lo --interface="$3" \
  --dhcp-authoritative --no-ping --dhcp-range="$4,12h" --dhcp-hostsdir=/mnt/hosts --dhcp-leasefile=/mnt/leases
