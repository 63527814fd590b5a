#!/usr/bin/env bash
# Takes K3s off a host that outlives the stack. Its data disks stay, mounted.

uninstall() {
  take_lock
  # A host that has since become another node is not this step's to wipe.
  grep -qsxF "$CLUSTER $NODE $LIFE" "$STATE/owner" || return 0
  local uninstaller=/usr/local/bin/$UNIT-uninstall.sh log
  if [[ -x $uninstaller ]]; then
    log=$("$uninstaller" 2>&1 9>&-) || fail "$uninstaller failed: $(tail -n 15 <<<"$log")"
  fi
  # K3s leaves the node's password behind, and a new cluster would be asked to accept it.
  rm -rf /etc/rancher/node "/etc/systemd/system/$UNIT.service.d/keelson.conf" "${FIREWALL_HOOK%/*}" "$STATE"
  systemctl daemon-reload
}
