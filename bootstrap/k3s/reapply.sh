#!/usr/bin/env bash
# The optional part for host.reapply. A node's steps repair most drift whenever they run. This part hashes K3s's settings before they do,
# and restarts K3s if they have changed. Lists: REAPPLY_IDS, and START_FILES, the host's files that K3s reads.

# shellcheck disable=SC2153
SETTINGS_BEFORE=$STATE/settings-before DROP_INS=$UNITS/$UNIT.service.d

# digest_settings FILE leaves out the lines that Keelson changes by itself, or that do not bear on a running K3s.
digest_settings() {
  local idle='^$'
  if [[ $1 == "$JOIN_FILE" ]]; then
    idle='^(node-label|node-taint|etcd-s3-retention):'
    [[ $ROLE == agent ]] || idle+='|^(server|cluster-init):'
  elif [[ $1 == "$DROP_INS/keelson.conf" ]]; then
    idle='^(\[|RequiresMountsFor=|ExecCondition=|ExecStartPre=)'
  fi
  # Only the lead's token is without the CA's hash.
  { grep -asvE "$idle" "$1" || true; } | sed '/^token: /{s/"//g;s/K10[^:]*::server://}' | sha256sum | cut -d ' ' -f 1
}

# The apply step restarts K3s unless that file holds the revision, also in a later update.
require_restart() {
  [[ ! -f $STATE/applied ]] || put "$STATE/applied" 600 drifted
}

restart_if_repaired() {
  local digest file
  [[ -f $SETTINGS_BEFORE ]] || return 0
  while read -r digest file; do
    [[ $(digest_settings "$file") == "$digest" ]] || require_restart
  done <"$SETTINGS_BEFORE"
  rm "$SETTINGS_BEFORE"
}

# was_edited_since_start FILE... holds if someone changed a file after K3s started, so that K3s may be running with other settings.
# The apply step also rewrites them without a restart, but then writes the file `applied` afterwards.
was_edited_since_start() {
  local started
  started=$(unit_property ExecMainStartTimestamp)
  [[ $started && $(find "$@" -maxdepth 0 -newer "$STATE/applied" -newermt "$started" 2>/dev/null) ]]
}

# Hooks run in the order of their names, and this one must come before on_prepare_proxy rewrites its files.
on_prepare_drift() {
  local file lines=() files=("$ETC"/{config.yaml,registries.yaml,config.yaml.d/10-keelson-host.yaml} "$JOIN_FILE" "${START_FILES[@]}")
  restart_if_repaired
  is_due "${REAPPLY_IDS[@]}" || return 0
  ! was_edited_since_start "${files[@]}" || require_restart
  for file in "${files[@]}" "$DROP_INS"/keelson{,-proxy}.conf "$UNITS/keelson-proxy.env"; do
    lines+=("$(digest_settings "$file") $file")
  done
  put "$SETTINGS_BEFORE" 600 "${lines[@]}"
  # Until then systemd would remember a mount unit whose file is gone.
  systemctl daemon-reload
}

on_mounted_reapply() {
  local unit
  for unit in $(disk_units) "$UNITS/$UNIT.service"; do
    [[ ! -f $unit ]] || systemctl -q enable "${unit##*/}"
  done
}

on_rewritten_reapply() {
  restart_if_repaired
  record_done "${REAPPLY_IDS[@]}"
  grep -qsxF "$REVISION" "$STATE/applied" || restart_k3s
}

on_start_reapply() {
  rm -f "$SETTINGS_BEFORE"
  record_done "${REAPPLY_IDS[@]}"
}

# An update that has failed may have repaired a file before the key was taken out.
on_removal_reapply() {
  restart_if_repaired
}
