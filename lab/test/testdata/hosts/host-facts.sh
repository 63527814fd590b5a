#!/bin/bash -e
# Run on hosts of two-agents.yaml as: sudo bash -s -- CASE...
address=$(ip -4 -o address show eth0 | awk '{ print $4; exit }')
for case; do
  case $case in
    mtu) ip link set eth0 mtu 9000 ;; # on one host only
    machine-id) umount /etc/machine-id 2>/dev/null || true; echo 0123456789abcdef0123456789abcdef >/etc/machine-id ;; # on two hosts
    noexec) mkdir -p /var/lib/rancher && mount -t tmpfs -o noexec tmpfs /var/lib/rancher ;;
    second-address)
      ip address del "$address" dev eth0
      ip address add 198.51.100.21/24 dev eth0
      ip address add "$address" dev eth0
      ip route replace default via 192.168.50.1
      ;;
  esac
done
