#!/usr/bin/env bash
# Stops a server for a restore. Values: RESTORATION, and on the lead SNAPSHOT.

halt() {
  # A new machine has not mounted its data disks yet.
  if [[ $SNAPSHOT == /* && -f /var/lib/keelson/started && ! -f $SNAPSHOT ]]; then
    fail "has no snapshot $SNAPSHOT, and was not stopped. Correct k3s.restore. That folder holds:" \
      "$(find "${SNAPSHOT%/*}" -maxdepth 1 -type f -printf '%f\n' 2>/dev/null | sort | tail -n 10 | xargs)"
  fi
  mkdir -p /var/lib/keelson
  echo "$RESTORATION $SNAPSHOT" >/var/lib/keelson/restore
  [[ ! -f /etc/systemd/system/k3s.service ]] || systemctl stop k3s
}
