#!/bin/sh
# Stands in for K3s's install.sh, with its settings, its unit and its uninstallers. It downloads only from INSTALL_K3S_ARTIFACT_URL.
set -eu

die() {
  echo "[ERROR] $*" >&2
  exit 1
}

quoted() {
  printf "'%s'" "$(printf '%s' "$1" | sed "s/'/'\\\\''/g")"
}

[ "$(id -u)" = 0 ] || die 'the stand-in does not call sudo; run it as root'

# INSTALL_K3S_EXEC may use quotes. Escape every other character that is special to the shell.
words=$(printf '%s' "${INSTALL_K3S_EXEC:-}" | tr '\n' ' ' | sed 's/[][!#$%&()*;<=>?\\`{|}]/\\&/g')
eval "set -- $words \"\$@\""
case ${1:-} in
  server | agent) role=$1 && shift ;;
  '' | -*)
    role=${K3S_URL:+agent}
    [ -z "$role" ] || [ "${K3S_TOKEN:-}${K3S_TOKEN_FILE:-}" ] || die 'K3S_URL makes this an agent, which needs K3S_TOKEN or K3S_TOKEN_FILE'
    ;;
  *) die "no such command: $1" ;;
esac
role=${role:-server}
unit=k3s
[ "$role" = server ] || unit=k3s-$role
[ -z "${INSTALL_K3S_NAME:-}" ] || unit=k3s-$INSTALL_K3S_NAME
service=/etc/systemd/system/$unit.service

case ${K3S_URL:-} in
  '' | https://*) ;;
  *) die "K3S_URL must start with https://, and is $K3S_URL" ;;
esac

fingerprint() {
  cat /usr/local/bin/k3s "$service" "$service.env" 2>/dev/null | sha256sum
}
before=$(fingerprint)

download() {
  [ "${INSTALL_K3S_ARTIFACT_URL:-}" ] || die 'GitHub cannot be reached from the lab'
  [ "${INSTALL_K3S_VERSION:-}" ] || die 'the channel server cannot be reached from the lab'
  release=$INSTALL_K3S_ARTIFACT_URL/$INSTALL_K3S_VERSION
  curl -sfL -o /usr/local/bin/k3s.new "$release/k3s" || die 'Download failed'
  curl -sfL "$release/sha256sum-amd64.txt" | sed -n 's| k3s$| /usr/local/bin/k3s.new|p' | sha256sum -c --status || die 'the download is damaged'
  chmod 755 /usr/local/bin/k3s.new
  mv /usr/local/bin/k3s.new /usr/local/bin/k3s
}

case ${INSTALL_K3S_SKIP_DOWNLOAD:-} in
  true | binary) [ -x /usr/local/bin/k3s ] || die 'there is no executable at /usr/local/bin/k3s' ;;
  *) download ;;
esac

command -v kubectl >/dev/null || ln -s k3s /usr/local/bin/kubectl

# Like the real script, this tries once to unmount each entry, and then deletes the folder, even through a second mount.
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

# Like the real uninstaller, this deletes files on filesystems that are still mounted, and ignores failures.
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
# Values are quoted as the shell's `export` shows them.
rm -f "$service.env"
(umask 077 && export -p | cut -d ' ' -f 2- | sed -n -e '/^\(K3S\|CONTAINERD\)_/p' -e '/^\(NO\|HTTPS\?\)_PROXY/Ip' >"$service.env")

# Each argument has a line of its own, and the last line too ends in a backslash.
arguments() {
  printf ' \\\n'
  for argument; do
    printf '\t%s \\\n' "$(quoted "$argument")"
  done
}
cat >"$service" <<UNIT
[Unit]
Description=K3s stand-in
Wants=network-online.target
After=network-online.target

[Install]
WantedBy=multi-user.target

[Service]
Type=notify
EnvironmentFile=-/etc/default/%N
EnvironmentFile=-/etc/sysconfig/%N
EnvironmentFile=-$service.env
KillMode=process
Delegate=yes
TasksMax=infinity
TimeoutStartSec=0
Restart=always
RestartSec=5s
ExecStart=/usr/local/bin/k3s \\
    $role$(arguments "$@")

UNIT

[ "${INSTALL_K3S_SKIP_ENABLE:-}" != true ] || exit 0
systemctl enable "$unit"
systemctl daemon-reload
[ "${INSTALL_K3S_SKIP_START:-}" != true ] || exit 0
if [ "$before" != "$(fingerprint)" ] || [ "${INSTALL_K3S_FORCE_RESTART:-}" = true ]; then
  systemctl restart "$unit"
fi
