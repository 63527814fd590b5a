#!/usr/bin/env bash
# Brings K3s on a host to the wanted version and settings, and restarts it only for a real change.
# The role's own script defines check_role, choose_way and before_start.
# Values: CLUSTER, LIFE, CHANGE, ROLE, REVISION, RENEWALS, CONFIG, REGISTRIES, TOKEN, NODE_PASSWORD, PICK_INTERFACE. Lists: JOIN, TAINTS.

STATE=/var/lib/keelson
ETC=/etc/rancher/k3s
UNIT=k3s
[[ $ROLE == server ]] || UNIT=k3s-agent

# A step whose connection broke may still be running.
take_lock() {
  exec 9>/run/keelson.lock
  flock -w "$TIMEOUT" 9 || fail "another run is still working on this host. Wait for it, then run pulumi up again."
}

download() {
  curl -fsSL --retry 3 --connect-timeout 15 --max-time "$TIMEOUT" --retry-max-time "$TIMEOUT" -o "$2" "$1" ||
    fail "cannot download $1. Check k3s.version and the host's way out, or set k3s.releasesUrl and k3s.sourceUrl."
}

# The installer would download by itself, but how to point it at a mirror differs between releases.
install_release() {
  if [[ -f /etc/systemd/system/$UNIT.service && -x /usr/local/bin/k3s ]] && grep -qsxF "$VERSION" "$STATE/installed"; then
    return
  fi
  local work=$STATE/download wanted
  mkdir -p "$work"
  download "$CHECKSUMS_URL" "$work/checksums"
  download "$INSTALLER_URL" "$work/install.sh"
  download "$BINARY_URL" "$work/k3s"
  wanted=$(awk -v name="$ASSET" '$2 == name { print $1 }' "$work/checksums")
  if [[ $(sha256sum <"$work/k3s") != "${wanted:-none} "* ]]; then
    rm -r "$work"
    fail "$BINARY_URL does not match its checksum, and was not installed. Run pulumi up again, or check the mirror."
  fi
  rm -f "$STATE/installed" "$STATE/applied"
  install -m 755 "$work/k3s" /usr/local/bin/k3s.new
  mv /usr/local/bin/k3s.new /usr/local/bin/k3s
  # It is not left to start K3s: the unit has no timeout, so a failed join would block for ever.
  INSTALL_K3S_SKIP_DOWNLOAD=true INSTALL_K3S_SKIP_START=true sh "$work/install.sh" "$ROLE" >&2 9>&- ||
    fail "K3s's install.sh failed; its output is above."
  rm -r "$work"
  put "$STATE/installed" 644 "$VERSION"
}

find_server() {
  for SERVER in "${JOIN[@]}"; do
    curl -fsk --noproxy '*' --max-time 5 -o /dev/null "https://$SERVER:6443/ping" && return
  done
  return 1
}

# join_server sets WAY, the setting that leads K3s to its cluster.
join_server() {
  retry "$TIMEOUT" find_server ||
    fail "no server answers at ${JOIN[*]} on port 6443. Check the server, and the firewalls on the way to it."
  WAY="server: https://$SERVER:6443"
}

write_settings() {
  local interface
  put "$ETC/config.yaml" 600 "${CONFIG%$'\n'}"
  rm -f "$ETC/config.yaml.d/10-keelson-host.yaml"
  if [[ $PICK_INTERFACE == true ]]; then
    # Flannel would take the interface of the default route, whatever the node's address is.
    read -r interface _ < <(private_link)
    put "$ETC/config.yaml.d/10-keelson-host.yaml" 600 "flannel-iface: '$interface'"
  fi
  if [[ $REGISTRIES ]]; then
    put "$ETC/registries.yaml" 600 '# Written by Keelson.' "${REGISTRIES%$'\n'}"
  elif grep -qs '^# Written by Keelson' "$ETC/registries.yaml"; then
    rm "$ETC/registries.yaml"
  fi
  # These count only when a node first joins, so they are no reason to restart it.
  choose_way
  put "$ETC/config.yaml.d/20-keelson-join.yaml" 600 "$WAY" "token: $TOKEN" \
    "node-label: [keelson/life=$LIFE, keelson/change=$CHANGE]" "node-taint: [$(IFS=, && echo "${TAINTS[*]@Q}")]"
  put /etc/rancher/node/password 600 "$NODE_PASSWORD"
}

extend_unit() {
  put "/etc/systemd/system/$UNIT.service.d/keelson.conf" 644 '[Unit]' 'After=netfilter-persistent.service nftables.service ufw.service' \
    "RequiresMountsFor=${DISK_MOUNTS[*]}" '[Service]' "ExecStartPre=$FIREWALL_HOOK"
}

journal() {
  journalctl -q -u "$UNIT" --since "@$STARTED" -o cat "$@"
}

k3s_failed() {
  journal -n 15 >&2
  fail "$* The lines above are the end of 'journalctl -u $UNIT' on that host."
}

has_settled() {
  case "$(systemctl show -P SubState "$UNIT")" in
    running) return 0 ;;
    auto-restart*) [[ $(systemctl show -P NRestarts "$UNIT") -ge 2 ]] ;;
    *) return 1 ;;
  esac
}

renew_certificates() {
  if [[ -f $STATE/renewals && $(<"$STATE/renewals") != "$RENEWALS" ]]; then
    k3s certificate rotate >&2 || fail "'k3s certificate rotate' failed; its output is above."
  fi
  put "$STATE/renewals" 644 "$RENEWALS"
}

restart_k3s() {
  local unknown deadline
  STARTED=$(date +%s.%6N)
  systemctl reset-failed "$UNIT" 2>/dev/null || true
  # Stopping first keeps the old process from passing for the new one.
  systemctl stop "$UNIT"
  before_start
  renew_certificates
  deadline=$((SECONDS + TIMEOUT))
  # After a first failure systemd tries again, and so K3s gets more chances.
  timeout "$TIMEOUT" systemctl start "$UNIT" 2>/dev/null || retry $((deadline - SECONDS)) has_settled ||
    k3s_failed "K3s did not start within $TIMEOUT s."
  # K3s only warns of a setting that it does not know.
  unknown=$(journal | sed -n 's/.*Unknown flag \(--\)\?\([^ ]*\) found in config.yaml.*/\2/p' | sort -u | xargs)
  [[ -z $unknown ]] || fail "K3s $VERSION has no $ROLE setting called: $unknown. Correct it in the stack file."
  systemctl -q is-active "$UNIT" || k3s_failed "K3s stops right after it starts."
}

apply() {
  take_lock
  if declare -F shed_former_name >/dev/null; then
    shed_former_name
  fi
  check_role
  prepare_host
  put "$STATE/owner" 644 "$CLUSTER $NODE $LIFE"
  # The installer reloads systemd, and in this order that is the only reload.
  extend_unit
  install_release
  write_settings
  [[ $(systemctl show -P NeedDaemonReload "$UNIT") == no ]] || systemctl daemon-reload
  # The installer's own comparison sees neither the settings nor a binary that was put in place for it.
  if ! grep -qsxF "$REVISION" "$STATE/applied" || ! systemctl -q is-active "$UNIT"; then
    rm -f "$STATE/applied"
    restart_k3s
    put "$STATE/started" 644 "$LIFE $VERSION"
    put "$STATE/applied" 600 "$REVISION"
  fi
}
