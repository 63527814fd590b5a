#!/usr/bin/env bash
# Takes the cluster back to a snapshot. Values: SNAPSHOT, a path or else a name in S3; for a name S3_URL, S3_REGION, S3_LOGIN. Lists: S3_FLAGS.

# recovery.sh uses both while it opens a snapshot: a file of tokens that override the server's own, and a K3s that serves only this host.
TOKENS_FILE=/etc/rancher/k3s/config.yaml.d/30-keelson-tokens.yaml ISOLATED_UNIT=keelson-restore

# snapshot_status prints 200 for a snapshot that is there, 404 for one that is not, and anything else where S3 does not say.
snapshot_status() {
  if [[ $SNAPSHOT == /* ]]; then
    [[ -s $SNAPSHOT ]] && echo 200 || echo 404
    return
  fi
  hooks outbound
  curl -sI -K - --max-time 30 -o /dev/null -w '%{http_code}' --aws-sigv4 "aws:amz:$S3_REGION:s3" "${S3_FLAGS[@]}" \
    -H "x-amz-content-sha256: $(sha256sum </dev/null | cut -d ' ' -f 1)" "$S3_URL/$SNAPSHOT" <<<"$S3_LOGIN" || true
}

check_snapshot() {
  STATUS=$(snapshot_status)
  [[ $STATUS == 404 ]] || return 0
  [[ $SNAPSHOT == /* ]] || fail "has no snapshot $SNAPSHOT in $S3_URL, and was not stopped. Correct k3s.restore."
  fail "has no snapshot $SNAPSHOT, and was not stopped. Correct k3s.restore. That folder holds:" \
    "$(find "${SNAPSHOT%/*}" -maxdepth 1 -type f -printf '%f\n' 2>/dev/null | sort | tail -n 10 | xargs)"
}

check_snapshot_outlives_machine() {
  check_snapshot
  [[ $STATUS == 200 ]] ||
    fail "was left as it is, as $S3_URL does not confirm the snapshot (status $STATUS). Check k3s.snapshots.s3, or copy it to a data disk and name that path."
  [[ $SNAPSHOT != /* || $(stat -Lc %d "$SNAPSHOT") != "$(stat -c %d /)" ]] ||
    fail "was left as it is, as $SNAPSHOT would go with its system disk. Copy it to a data disk, and name that path."
}

# stop_server stops K3s for a restore: a server on the old data would conflict with the
# restored one. On the lead, which stops first, it checks the SNAPSHOT.
stop_server() {
  lock_own_host
  [[ -z $SNAPSHOT ]] || check_snapshot
  stop_k3s
}

# stop_leaving_server leaves a host alone that has since become another node, or another stack's.
stop_leaving_server() {
  take_lock
  read_owner
  if has_our_k3s && [[ $OWNER_NODE == "$NODE" ]]; then
    stop_k3s
  fi
}

# back_up_data saves etcd's data, and the keys that a reset overwrites. The file `restoring` records whether there was any data.
back_up_data() {
  local entry
  roll_back_restore
  rm -rf "$DB/etcd-before-restore" "$STATE/keys"
  install -d -m 700 "$STATE/keys"
  for entry in tls cred token; do
    [[ ! -e $DATA/server/$entry ]] || cp -a "$DATA/server/$entry" "$STATE/keys"
  done
  if [[ -d $DB/etcd ]]; then
    put "$STATE/restoring" 644 data
    mv "$DB/etcd" "$DB/etcd-before-restore"
  else
    put "$STATE/restoring" 644 empty
  fi
}

# roll_back_restore undoes a restore that has failed, or was killed at any point.
roll_back_restore() {
  [[ -f $STATE/restoring ]] || return 0
  systemctl stop "$ISOLATED_UNIT" 2>/dev/null || true
  if [[ -d $DB/etcd-before-restore ]]; then
    rm -rf "$DB/etcd"
    mv "$DB/etcd-before-restore" "$DB/etcd"
  elif [[ $(<"$STATE/restoring") == empty ]]; then
    rm -rf "$DB/etcd"
  fi
  rm -rf "$DATA"/server/{tls,cred,token} "$TOKENS_FILE"
  find "$STATE/keys" -mindepth 1 -maxdepth 1 -exec cp -a {} "$DATA/server" \;
  rm -r "$STATE/restoring" "$STATE/keys"
}

# try_reset FILE leaves what K3s has said in RESET_LOG.
try_reset() {
  local in_bucket=true
  [[ $1 != /* ]] || in_bucket=false
  # K3s refuses a second reset before a start.
  rm -rf "$DB/etcd" "$DB/reset-flag"
  RESET_LOG=$(hooks outbound && timeout "$TIMEOUT" k3s server --cluster-reset "--etcd-s3=$in_bucket" "--cluster-reset-restore-path=$1" 2>&1 9>&-)
}

report_reset() {
  tail -n 15 <<<"$RESET_LOG" >&2
  [[ $RESET_LOG != *'encrypted with different token'* ]] || fail "the snapshot needs another token. Set k3s.token to the server token that its cluster had when it was taken."
  fail "K3s cannot open the snapshot; its output follows."
}

open_snapshot() {
  try_reset "$1" || report_reset
}

abandon_restore() {
  roll_back_restore
  fail "cannot restore $SNAPSHOT, and the servers are stopped with the data that they had. Correct the cause or remove k3s.restore, and run pulumi up."
}

# reset_cluster keeps the old data until the snapshot has opened, so that a restore that fails can be undone.
reset_cluster() {
  local file=$SNAPSHOT
  # Some releases cannot restore an archive by its absolute path. gzip reads a zip file with one member.
  if [[ $file == /*.zip ]]; then
    file=$DOWNLOADS/snapshot
    mkdir -p "$DOWNLOADS"
    (umask 077 && gzip -dc <"$SNAPSHOT" >"$file") || fail "cannot restore $SNAPSHOT, which is no zip archive. Correct k3s.restore, or remove it."
  fi
  progress "restoring the snapshot $SNAPSHOT"
  back_up_data
  trap abandon_restore EXIT
  open_snapshot "$file"
  trap - EXIT
  put "$STATE/restoration" 644 "$RESTORATION"
  rm -rf "$STATE"/{restoring,keys,snapshot,snapshot.zip}
}

# shellcheck disable=SC2034
restore() {
  lock_own_host
  check_snapshot
  JOIN_MODE='cluster-init: true'
  rm -f "$STATE/applied"
  stop_k3s
  install_release
  write_settings
  reset_cluster
  # A host that is rebuilt too is wiped only now that the snapshot has opened, and keeps what was restored.
  if [[ $OWNER_LIFE != "$LIFE" ]]; then
    rm -rf "$STATE/server"
    mv "$DATA/server" "$STATE/server"
    claim_host
    mkdir -p "$DATA"
    mv "$STATE/server" "$DATA/server"
  fi
}
