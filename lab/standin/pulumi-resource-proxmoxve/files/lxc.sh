#!/usr/bin/env bash
# Does in a container what LXC does to it from outside. Argument: start, or control.
set -euo pipefail

if [[ $1 == start ]]; then
  mount --make-rprivate /
  sed -E '/^\[/,$d; s/: ?/ = /' "/opt/pve/$(</opt/lxc/id).conf" >/opt/lxc/config.new
  mv /opt/lxc/config.new /opt/lxc/config
else
  read -r _ </opt/lxc/control
  systemctl reboot
fi
