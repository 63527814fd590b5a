#!/usr/bin/env bash
# All that a node needs before K3s starts, and that needs no other node. It stops nothing. Values: LIFE.
# The role's own script defines prepare_role and may_start.

DOWNLOADS=$STATE/download START_CONDITION=/usr/local/lib/keelson/may-start

download() {
  fetch --retry 3 --connect-timeout 15 --max-time "$TIMEOUT" --retry-max-time "$TIMEOUT" -o "$2" "$1" ||
    fail "cannot download $1. Check k3s.version and its outbound access, or set k3s.releasesUrl and k3s.sourceUrl."
}

is_installed() {
  [[ -f $UNITS/$UNIT.service && -x $BIN/k3s ]] && grep -qsxF "$VERSION" "$STATE/installed"
}

# download_asset NAME FILE downloads a file of the release, and verifies its checksum.
download_asset() {
  local wanted url=${CHECKSUMS_URL%/*}/$1
  download "$url" "$2"
  wanted=$(awk -v name="$1" '$2 == name { print $1 }' "$DOWNLOADS/checksums")
  [[ $(sha256sum <"$2") == "${wanted:-none} "* ]] ||
    fail "$url does not match its checksum. Run pulumi up again, or check the mirror."
}

# The installer would download by itself, but how to point it at a mirror differs between releases.
download_release() {
  set_release_urls
  mkdir -p "$DOWNLOADS"
  rm -f "$DOWNLOADS/version"
  download "$CHECKSUMS_URL" "$DOWNLOADS/checksums"
  download "$INSTALLER_URL" "$DOWNLOADS/install.sh"
  download_asset "$ASSET" "$DOWNLOADS/k3s"
  put "$DOWNLOADS/version" 644 "$VERSION"
}

# K3s exits when its node is removed, and systemd starts it again. The condition keeps it from joining again.
write_start_condition() {
  put "$START_CONDITION" 755 '#!/bin/bash' "$(declare -p NODE STATE DATA JOIN_FILE)" "$(declare -f may_start)" \
    'may_start || ! echo "This host was removed from its cluster."'
}

# Only a host with a firewall has that hook.
extend_unit() {
  write_start_condition
  put "$UNITS/$UNIT.service.d/keelson.conf" 644 '[Unit]' "RequiresMountsFor=${DISK_MOUNTS[*]}" \
    '[Service]' "ExecCondition=$START_CONDITION" "ExecStartPre=-$FIREWALL_HOOK"
  # On a new host the installer reloads systemd.
  [[ ! -f $UNITS/$UNIT.service ]] || systemctl daemon-reload
}

# remove_parts [all] undoes each optional part that the new library no longer has, or all of them.
# It runs the part's on_removal_* function from the old library, which is still on the host.
remove_parts() {
  local library removal
  for library in "$STATE"/library-*[0-9a-f]; do
    # shellcheck disable=SC2013,SC1090
    for removal in $(grep -so '^on_removal_\w*' "$library"); do
      [[ -z ${1:-} && $(type -t "$removal") ]] || (. "$library"; "$removal")
    done
  done
}

# The download runs while the packages install. It may need one of them, such as curl, so only a second attempt can fail the step.
# If the step fails first, the download keeps the host's lock until it ends.
prepare_host_and_download() {
  local download
  download_release &>/dev/null &
  download=$!
  prepare_host
  progress "downloading K3s $VERSION"
  wait "$download" || download_release
}

prepare() {
  lock_own_host
  if ! has_k3s; then
    # If K3s was uninstalled by hand, these files are stale.
    rm -f "$STATE"/{installed,applied,started,renewals,restoration}
    put "$STATE/owner" 644 "$CLUSTER $NODE $LIFE"
    read_owner
  fi
  if [[ $OWNER_LIFE != "$LIFE" ]] && declare -F check_removable >/dev/null; then
    check_removable
  fi
  remove_parts
  keep_library
  if [[ $OWNER_LIFE != "$LIFE" ]] || ! is_installed; then
    prepare_host_and_download
  else
    prepare_host
  fi
  hooks mounted
  prepare_role
  extend_unit
  # The steps that follow take this as an input, so they run whenever this one has.
  result run "$SRANDOM"
}
