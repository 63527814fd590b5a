#!/usr/bin/env bash
# Brings K3s on a prepared host to the wanted version and settings, and restarts it only for a real change.
# The role's own script defines choose_join_mode, before_stop, before_start and await_start.
# Values: LIFE, CHANGE, REVISION, RENEWALS, CONFIG, REGISTRIES, TOKEN, NODE_PASSWORD, PICK_INTERFACE. Lists: JOIN, TAINTS.

install_release() {
  local log environment=$UNITS/$UNIT.service.env
  ! is_installed || return 0
  grep -qsxF "$VERSION" "$DOWNLOADS/version" || download_release
  rm -f "$STATE/installed"
  install -m 755 "$DOWNLOADS/k3s" "$BIN/k3s.new"
  mv "$BIN/k3s.new" "$BIN/k3s"
  # The installer empties the unit's environment file, which K3s's manual tells people to edit.
  [[ ! -s $environment || -e $environment.kept ]] || cp -p "$environment" "$environment.kept"
  # The installer must not start K3s: the unit has no start timeout, so a failed join would block for ever.
  log=$(INSTALL_K3S_SKIP_DOWNLOAD=true INSTALL_K3S_SKIP_START=true sh "$DOWNLOADS/install.sh" "$ROLE" 2>&1 9>&-) ||
    fail "K3s's install.sh failed: $(tail -n 15 <<<"$log")"
  [[ ! -e $environment.kept ]] || mv "$environment.kept" "$environment"
  put "$STATE/installed" 644 "$VERSION"
}

find_server() {
  for SERVER in "${JOIN[@]}"; do
    curl -fsk --noproxy '*' --max-time 5 -o /dev/null "https://$SERVER:6443/ping" && return
  done
  return 1
}

# join_server sets JOIN_MODE, the setting that leads K3s to its cluster.
join_server() {
  WAITING="for the API at ${JOIN[*]}" retry "$TIMEOUT" find_server ||
    fail "no server answers at ${JOIN[*]} on port 6443. Check the server, and the firewalls on the way to it."
  JOIN_MODE="server: https://$SERVER:6443"
}

write_settings() {
  local interface host_file=$ETC/config.yaml.d/10-keelson-host.yaml
  put "$ETC/config.yaml" 600 "${CONFIG%$'\n'}"
  rm -f "$host_file"
  if [[ $PICK_INTERFACE == true ]]; then
    # Flannel would take the interface of the default route, whatever the node's address is.
    read -r interface _ < <(private_link)
    put "$host_file" 600 "flannel-iface: '$interface'"
  fi
  if [[ $REGISTRIES ]]; then
    put "$ETC/registries.yaml" 600 '# Written by Keelson.' "${REGISTRIES%$'\n'}"
  elif grep -qs '^# Written by Keelson' "$ETC/registries.yaml"; then
    rm "$ETC/registries.yaml"
  fi
  # A change in this file is no reason to restart K3s. K3s applies the labels at each start, and the taints when the node registers.
  put "$JOIN_FILE" 600 "$JOIN_MODE" "token: $TOKEN" \
    "node-label: [keelson/life=$LIFE, keelson/change=$CHANGE]" "node-taint: [$(IFS=, && echo "${TAINTS[*]@Q}")]" ${S3_RETENTION:+"etcd-s3-retention: $S3_RETENTION"} \
    ${OVERRIDES:+"$OVERRIDES"}
  put /etc/rancher/node/password 600 "$NODE_PASSWORD"
}

renew_certificates() {
  if [[ -f $STATE/renewals && $(<"$STATE/renewals") != "$RENEWALS" ]]; then
    k3s certificate rotate >&2 || fail "'k3s certificate rotate' failed. It says:"
  fi
  put "$STATE/renewals" 644 "$RENEWALS"
}

# The installer's own change detection sees neither the settings nor a binary that we have put in place.
# A restart also registers a deleted Node again, and takes back a Node that another host has registered.
needs_restart() {
  ! is_installed || ! grep -qsxF "$REVISION" "$STATE/applied" || ! systemctl -q is-active "$UNIT" ||
    { load_node "$NODE" && [[ -z $KUBELET_VERSION || ${NODE_LIFE:-$LIFE} != "$LIFE" ]]; }
}

# claim_host records this installation as the host's owner. It first uninstalls an earlier one, as after a rebuild or a rename.
# Only an existing host has remove_k3s: any other machine is replaced instead.
claim_host() {
  if [[ $OWNER_LIFE != "$LIFE" ]] && declare -F remove_k3s >/dev/null; then
    remove_k3s
  fi
  put "$STATE/owner" 644 "$CLUSTER $NODE $LIFE"
  hooks claim
  write_start_condition
}

restart_k3s() {
  before_stop
  hooks stop
  rm -f "$STATE/applied"
  stop_k3s
  before_start
  claim_host
  install_release
  write_settings
  hooks start
  renew_certificates
  put "$STATE/started" 644 "$LIFE $VERSION"
  progress "starting K3s $VERSION"
  start_k3s
}

# shellcheck disable=SC2034
apply() {
  lock_own_host
  KUBECONFIG=$KUBELET_KUBECONFIG
  # A first start cannot take a running node down, so the next node need not wait for it to stay up.
  [[ -f $STATE/started ]] || STABLE_SECONDS=0
  choose_join_mode
  if [[ ${MUST_JOIN:-} ]] || needs_restart; then
    restart_k3s
  else
    write_settings
    hooks rewritten
  fi
  await_start
  put "$STATE/applied" 600 "$REVISION"
  rm -rf "$DOWNLOADS"
}
