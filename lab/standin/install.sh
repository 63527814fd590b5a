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

cat >"/usr/local/bin/$unit-uninstall.sh" <<SCRIPT
#!/bin/sh
set -x
systemctl disable --now $unit
rm -f $service $service.env "\$0"
systemctl daemon-reload
[ ! -L /usr/local/bin/kubectl ] || rm /usr/local/bin/kubectl
rm -rf /etc/rancher/k3s /var/lib/rancher/k3s /var/lib/kubelet /usr/local/bin/k3s
SCRIPT
chmod 755 "/usr/local/bin/$unit-uninstall.sh"

# Whatever an earlier run saved here is lost.
(umask 077 && env | sed -n '/^\(K3S\|CONTAINERD\)_/p' >"$service.env")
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
