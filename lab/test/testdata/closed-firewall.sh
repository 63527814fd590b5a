#!/usr/bin/env bash
# Closes a host's firewall with a final REJECT rule, in front of a service on port 5432.
set -e
apt-get -qq update
DEBIAN_FRONTEND=noninteractive apt-get -qqy install iptables >/dev/null
iptables -A INPUT -i lo -j ACCEPT
iptables -A INPUT -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT
iptables -A INPUT -p tcp --dport 22 -j ACCEPT
iptables -A INPUT -j REJECT --reject-with icmp-host-prohibited
mkdir -p /etc/iptables
iptables-save >/etc/iptables/rules.v4
systemd-run -q --unit database --socket-property=ListenStream=0.0.0.0:5432 sleep infinity
