#!/usr/bin/env bash
# Takes the cluster back to a snapshot. Values: SNAPSHOT, a path or else a name in S3; for a name S3_URL, S3_REGION, S3_LOGIN. Lists: S3_FLAGS.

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

# halt stops a server: one that still ran on the old data would fight the restored one. The lead goes first, and has a SNAPSHOT.
halt() {
  lock_own_host
  [[ -z $SNAPSHOT ]] || check_snapshot
  stop_k3s
}

# halt_leaver leaves a host alone that has since become another node, or another stack's.
halt_leaver() {
  take_lock
  read_owner
  if has_our_k3s && [[ $ITS_NAME == "$NODE" ]]; then
    stop_k3s
  fi
}

# reset_cluster keeps the old data until the snapshot has opened, so that a restore that fails can be undone.
reset_cluster() {
  local log file=$SNAPSHOT flags=(--cluster-reset) before=$DB/etcd-before-restore
  # Some releases cannot restore an archive by its absolute path. gzip reads a zip file with one member.
  if [[ $file == /*.zip ]]; then
    file=$DOWNLOADS/snapshot
    mkdir -p "$DOWNLOADS"
    (umask 077 && gzip -dc <"$SNAPSHOT" >"$file") || fail "cannot restore $SNAPSHOT, which is no zip archive. Correct k3s.restore, or remove it."
  fi
  [[ $file != /* ]] || flags+=(--etcd-s3=false)
  if [[ -d $DB/etcd ]]; then
    rm -rf "$before"
    mv "$DB/etcd" "$before"
  fi
  # K3s refuses a second reset before a start, as after a run that was cut short.
  rm -f "$DB/reset-flag"
  log=$(hooks outbound && timeout "$TIMEOUT" k3s server "${flags[@]}" "--cluster-reset-restore-path=$file" 2>&1 9>&-) && return
  rm -rf "$DB/etcd"
  [[ ! -d $before ]] || mv "$before" "$DB/etcd"
  tail -n 15 <<<"$log" >&2
  fail "cannot restore $SNAPSHOT, and the servers are stopped with the data that they had. Correct k3s.restore, or remove it, and run pulumi up."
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
  put "$STATE/restoration" 644 "$RESTORATION"
  # A host that is rebuilt too is wiped only now that the snapshot has opened, and keeps what was restored.
  if [[ $ITS_LIFE != "$LIFE" ]]; then
    rm -rf "$STATE/server"
    mv "$DATA/server" "$STATE/server"
    claim_host
    mkdir -p "$DATA"
    mv "$STATE/server" "$DATA/server"
  fi
}
