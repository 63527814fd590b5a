#!/usr/bin/env bash
# Takes K3s off a host that outlives the stack. Its data disks stay, mounted.

remove_k3s() {
  local uninstaller log
  for uninstaller in /usr/local/bin/k3s{,-agent}-uninstall.sh; do
    [[ ! -x $uninstaller ]] || log=$("$uninstaller" 2>&1 9>&-) || fail "$uninstaller failed: $(tail -n 15 <<<"$log")"
  done
  # K3s leaves the node's password behind, and a new cluster would be asked to accept it.
  rm -rf /etc/rancher/node /etc/systemd/system/k3s{,-agent}.service.d/keelson.conf "$STATE"/{installed,applied,started,renewals}
}

# shed_former_name uninstalls a renamed node before its install. The old name's own uninstall comes later, and finds another owner.
shed_former_name() {
  local its_name=$NODE
  [[ ! -f $STATE/owner ]] || read -r _ its_name _ <"$STATE/owner"
  [[ $its_name == "$NODE" ]] || remove_k3s
}

uninstall() {
  take_lock
  grep -qsxF "$CLUSTER $NODE $LIFE" "$STATE/owner" || return 0
  remove_k3s
  rm -rf "${FIREWALL_HOOK%/*}" "$STATE"
  systemctl daemon-reload
}
