#!/usr/bin/env bash
# Upgrades the system's packages. dpkg runs in a unit of its own, which outlasts a lost connection, a restart of sshd and the step's deadline.
# Lists: PINNED, the packages of host.packages that name a version.

PATCH_UNIT=keelson-patch PATCH_DIR=/run/keelson-patch APT_PREFERENCES=/etc/apt/preferences
# Where a package brings a new version of a file that has been edited, the host's own stays.
KEEP_LOCAL_FILES=(--force-confdef --force-confold)

# pin_packages holds the pinned ones for this upgrade only. `apt-mark hold` would also block a later edit of their version.
pin_packages() {
  local package
  for package in "${PINNED[@]}"; do
    printf 'Package: %s\nPin: version %s\nPin-Priority: 1001\n\n' "${package%%=*}" "${package#*=}"
  done
  [[ ! -f $APT_PREFERENCES ]] || cat "$APT_PREFERENCES"
}

# run_apt ARGUMENT... waits for apt's locks, and leaves its output in APT_LOG.
run_apt() {
  retry "$TIMEOUT" apt_get -o "Dir::Etc::Preferences=$PATCH_DIR/preferences" "${KEEP_LOCAL_FILES[@]/#/-oDPkg::Options::=}" "$@" && ((APT_STATUS == 0))
}

# download_upgrades changes no package, and so can come before the drain.
download_upgrades() {
  await_upgrade
  install -d -m 700 "$PATCH_DIR"
  pin_packages >"$PATCH_DIR/preferences"
  hooks outbound
  progress 'downloading package upgrades'
  # By default a source that does not answer is only a warning, and its security updates would be missed.
  run_apt -o APT::Update::Error-Mode=any update ||
    fail "was not patched, as apt cannot read all of its sources. Repair or remove that source, and run pulumi up again: $(tail -n 8 <<<"$APT_LOG")"
  # apt refuses even a download until an interrupted dpkg has been repaired.
  run_apt upgrade --with-new-pkgs --download-only || is_dpkg_interrupted ||
    fail "was not patched, as apt cannot download the upgrades. Repair that, and run pulumi up again: $(tail -n 8 <<<"$APT_LOG")"
}

is_dpkg_interrupted() {
  [[ $APT_LOG == *'dpkg was interrupted'* || $(dpkg --audit) ]]
}

# try_configuring fails only while another program holds dpkg's lock, for which dpkg itself does not wait.
try_configuring() {
  local log
  log=$(dpkg "${KEEP_LOCAL_FILES[@]}" --configure -a 2>&1) || [[ $log != *'locked by'* ]]
}

# install_upgrades is what the unit runs. It adds the packages that an upgrade needs, such as a new kernel, and removes none.
install_upgrades() {
  # needrestart would restart K3s, which is Keelson's to do under the quorum rule.
  export DEBIAN_FRONTEND=noninteractive APT_LISTCHANGES_FRONTEND=none UCF_FORCE_CONFFOLD=1 NEEDRESTART_SUSPEND=1
  retry "$TIMEOUT" try_configuring
  # Where this fails, the upgrade may bring the version that repairs it.
  run_apt install --fix-broken --no-remove || true
  if run_apt upgrade --with-new-pkgs; then
    touch "$PATCH_DIR/succeeded"
  fi
  printf '%s\n' "$APT_LOG" >"$PATCH_DIR/log"
}

# systemctl prints nothing while an upgraded systemd executes itself again.
has_upgrade_ended() {
  [[ $(systemctl show -P ActiveState "$PATCH_UNIT" 2>/dev/null) =~ ^(inactive|failed)$ ]]
}

await_upgrade() {
  WAITING='for apt to upgrade the packages' retry "$TIMEOUT" has_upgrade_ended ||
    fail "is still upgrading its packages after $TIMEOUT s, and goes on with that in the unit $PATCH_UNIT." \
      "Follow it in /var/log/apt/term.log and run pulumi up again, or raise k3s.timeout."
}

upgrade_packages() {
  rm -f "$PATCH_DIR/succeeded"
  echo 'it was stopped before its end' >"$PATCH_DIR/log"
  # In a file, as the environment may hold the proxy's password.
  put "$PATCH_DIR/upgrade" 600 "$(declare -px)" "$(declare -p TIMEOUT PATCH_DIR KEEP_LOCAL_FILES)" \
    "$(declare -f retry apt_get run_apt try_configuring install_upgrades)" install_upgrades
  systemd-run -q --unit "$PATCH_UNIT" --collect -p KillMode=process bash "$PATCH_DIR/upgrade"
  await_upgrade
  if [[ ! -f $PATCH_DIR/succeeded ]]; then
    tail -n 25 "$PATCH_DIR/log" >&2
    fail "apt could not upgrade its packages; its output follows. The rollout stops here, and the node stays drained." \
      "Repair that and run pulumi up again, or remove host.patch to put the node back in service as it is."
  fi
  rm -r "$PATCH_DIR"
}
