#!/bin/sh
# Stands in for K3s's install.sh, with its settings, its unit and its uninstallers. It downloads nothing.
set -eu

die() {
  echo "[ERROR] $*" >&2
  exit 1
}

# shellcheck disable=SC2086
set -- ${INSTALL_K3S_EXEC:-} "$@"
case ${1:-} in
  server | agent) role=$1 && shift ;;
  '' | -*) role=${K3S_URL:+agent} ;;
  *) die "no such command: $1" ;;
esac
role=${role:-server}
unit=k3s
[ "$role" = server ] || unit=k3s-$role
service=/etc/systemd/system/$unit.service

case ${INSTALL_K3S_SKIP_DOWNLOAD:-} in
  true | binary) [ -x /usr/local/bin/k3s ] || die 'there is no executable at /usr/local/bin/k3s' ;;
  *) die 'GitHub cannot be reached from the lab' ;;
esac

fingerprint() {
  cat /usr/local/bin/k3s "$service" "$service.env" 2>/dev/null | sha256sum
}
before=$(fingerprint)

command -v kubectl >/dev/null || ln -s k3s /usr/local/bin/kubectl

# Each line of the mount table gets one try. The folder is deleted after it, through a second mount if there is one.
cat >/usr/local/bin/k3s-killall.sh <<'SCRIPT'
#!/bin/sh
set -x
for file in /etc/systemd/system/k3s*.service; do
  [ ! -s "$file" ] || systemctl stop "${file##*/}"
done
for shim in $(pgrep -f '/k3s/data/[^/]*/bin/containerd-shim'); do
  pkill -KILL -P "$shim"
  kill -KILL "$shim"
done
for prefix in /run/k3s /var/lib/kubelet/pods /var/lib/kubelet/plugins /run/netns/cni-; do
  for target in $(cut -d ' ' -f 2 /proc/self/mounts | grep "^$prefix" | sort -r); do
    umount -f "$target" && rm -rf "$target"
  done
done
for link in cni0 flannel.1 flannel-v6.1 kube-ipvs0 flannel-wg flannel-wg-v6; do
  ip link delete "$link"
done
! command -v tailscale || tailscale set --advertise-routes=
rm -rf /var/lib/cni
for tables in iptables ip6tables; do
  "$tables-save" | grep -v -e KUBE- -e CNI- | grep -vi flannel | "$tables-restore"
done
SCRIPT

# The uninstaller deletes through whatever is still mounted, and goes on after any failure.
cat >"/usr/local/bin/$unit-uninstall.sh" <<SCRIPT
#!/bin/sh
set -x
/usr/local/bin/k3s-killall.sh
systemctl disable $unit
systemctl reset-failed $unit
systemctl daemon-reload
rm -f $service $service.env "\$0"
if ls /etc/systemd/system/k3s*.service >/dev/null 2>&1; then
  echo 'Additional k3s services installed, skipping uninstall of k3s'
  exit 0
fi

# This keeps a mount point, but not the files in it.
empty_around_mounts() {
  if grep -q " \$1" /proc/mounts; then
    for entry in "\$1"/*; do
      [ ! -e "\$entry" ] || empty_around_mounts "\$entry"
    done
  else
    rm -rf "\$1"
  fi
}

[ ! -L /usr/local/bin/kubectl ] || rm /usr/local/bin/kubectl
rm -rf /etc/rancher/k3s /run/k3s /run/flannel
empty_around_mounts /var/lib/rancher/k3s
rm -rf /var/lib/kubelet
rm -f /usr/local/bin/k3s /usr/local/bin/k3s-killall.sh
SCRIPT
chmod 755 /usr/local/bin/k3s-killall.sh "/usr/local/bin/$unit-uninstall.sh"

# Whatever an earlier run saved here is lost.
(umask 077 && env | sed -n -e '/^\(K3S\|CONTAINERD\)_/p' -e '/^\(NO\|HTTPS\?\)_PROXY/Ip' >"$service.env")
cat >"$service" <<UNIT
[Unit]
Description=K3s stand-in
Wants=network-online.target
After=network-online.target

[Service]
Type=notify
EnvironmentFile=-/etc/default/%N
EnvironmentFile=-$service.env
ExecStart=/usr/local/bin/k3s $role $*
KillMode=process
Delegate=yes
TasksMax=infinity
TimeoutStartSec=0
Restart=always
RestartSec=5s

[Install]
WantedBy=multi-user.target
UNIT

[ "${INSTALL_K3S_SKIP_ENABLE:-}" != true ] || exit 0
systemctl enable "$unit"
systemctl daemon-reload
[ "${INSTALL_K3S_SKIP_START:-}" != true ] || exit 0
if [ "$before" != "$(fingerprint)" ] || [ "${INSTALL_K3S_FORCE_RESTART:-}" = true ]; then
  systemctl restart "$unit"
fi
