#!/usr/bin/env bash
# Gives a Proxmox host's kernel what a kubelet in a container cannot arrange for itself. NODE is the host's name.

MODULES=(overlay br_netfilter nf_conntrack vxlan)
LIMITS=(fs.inotify.max_user_instances=8192 fs.inotify.max_user_watches=524288 net.netfilter.nf_conntrack_max=262144)

check_host() {
  if [[ ${HOSTNAME%%.*} != "$NODE" ]] || ! command -v pct >/dev/null; then
    fail "SSH led to $HOSTNAME, which is not this Proxmox host. Set proxmox.ssh.hosts.$NODE.address."
  fi
  report_host_key
}

prepare_kernel() {
  local limit name file=/etc/sysctl.d/90-keelson-containers.conf
  mkdir -p /etc/modules-load.d /etc/sysctl.d
  printf '%s\n' "${MODULES[@]}" >/etc/modules-load.d/keelson-containers.conf
  modprobe -a "${MODULES[@]}" ||
    fail "cannot load ${MODULES[*]}. If its kernel has been upgraded and the old one removed, reboot it."
  # Only limits that are too low are written, so that none is ever lowered.
  for limit in "${LIMITS[@]}"; do
    name=${limit%=*}
    if (($(sysctl -n "$name") < ${limit#*=})); then
      grep -qsxF "$limit" "$file" || echo "$limit" >>"$file"
      sysctl -qw "$limit"
    fi
  done
}
