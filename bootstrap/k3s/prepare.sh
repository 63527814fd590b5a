#!/usr/bin/env bash
# All that a node needs before K3s starts, and that needs no other node. It stops nothing. Values: LIFE.
# The role's own script defines prepare_role and may_start.

DOWNLOADS=$STATE/download

download() {
  curl -fsSL --retry 3 --connect-timeout 15 --max-time "$TIMEOUT" --retry-max-time "$TIMEOUT" -o "$2" "$1" ||
    fail "cannot download $1. Check k3s.version and its outbound access, or set k3s.releasesUrl and k3s.sourceUrl."
}

is_installed() {
  [[ -f $UNITS/$UNIT.service && -x $BIN/k3s ]] && grep -qsxF "$VERSION" "$STATE/installed"
}

# The installer would download by itself, but how to point it at a mirror differs between releases.
download_release() {
  local wanted
  name_release
  mkdir -p "$DOWNLOADS"
  rm -f "$DOWNLOADS/version"
  download "$CHECKSUMS_URL" "$DOWNLOADS/checksums"
  download "$INSTALLER_URL" "$DOWNLOADS/install.sh"
  download "$BINARY_URL" "$DOWNLOADS/k3s"
  wanted=$(awk -v name="$ASSET" '$2 == name { print $1 }' "$DOWNLOADS/checksums")
  [[ $(sha256sum <"$DOWNLOADS/k3s") == "${wanted:-none} "* ]] ||
    fail "$BINARY_URL does not match its checksum. Run pulumi up again, or check the mirror."
  put "$DOWNLOADS/version" 644 "$VERSION"
}

# K3s exits when its node is removed, and systemd starts it again. The condition keeps it from joining again.
extend_unit() {
  local condition=${FIREWALL_HOOK%/*}/may-start
  put "$condition" 755 '#!/bin/bash' "$(declare -p NODE STATE DATA JOIN_FILE)" "$(declare -f may_start)" \
    'may_start || ! echo "This host was removed from its cluster."'
  put "$UNITS/$UNIT.service.d/keelson.conf" 644 '[Unit]' 'After=netfilter-persistent.service nftables.service ufw.service' \
    "RequiresMountsFor=${DISK_MOUNTS[*]}" '[Service]' "ExecCondition=$condition" "ExecStartPre=$FIREWALL_HOOK"
  # On a new host the installer reloads systemd.
  [[ ! -f $UNITS/$UNIT.service ]] || systemctl daemon-reload
}

prepare() {
  lock_own_host
  if ! has_k3s; then
    # The notes of a K3s that was uninstalled by hand are void.
    rm -f "$STATE"/{installed,applied,started,renewals,restoration}
    put "$STATE/owner" 644 "$CLUSTER $NODE $LIFE"
    read_owner
  fi
  if [[ $ITS_LIFE != "$LIFE" ]] && declare -F check_removable >/dev/null; then
    check_removable
  fi
  keep_library
  prepare_host
  prepare_role
  if [[ $ITS_LIFE != "$LIFE" ]] || ! is_installed; then
    download_release
  fi
  extend_unit
  # The steps that follow take this as an input, so they run whenever this one has.
  result run "$SRANDOM"
}
