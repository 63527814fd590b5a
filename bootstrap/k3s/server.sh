#!/usr/bin/env bash
# A server's part in install.sh: founding, joining and restoring. Values: IS_LEAD, RESTORATION.

DB=/var/lib/rancher/k3s/server/db

check_role() {
  local had_version='' begun=''
  HAD_LIFE='' RESTORING=false
  [[ ! -f $STATE/started ]] || read -r HAD_LIFE had_version <"$STATE/started"
  check_skew "$had_version"
  [[ -f $STATE/restore ]] || return 0
  read -r begun SNAPSHOT <"$STATE/restore"
  [[ $begun == "$RESTORATION" ]] || fail "was stopped for a restore that has not finished. Set k3s.restore again, and run pulumi up."
  RESTORING=true
}

# shellcheck disable=SC2034
choose_way() {
  WAY='cluster-init: true'
  if [[ $IS_LEAD == false ]]; then
    join_server
  elif [[ $RESTORING == true ]]; then
    return
  elif [[ -e $DB/etcd/tombstone && $HAD_LIFE == "$LIFE" ]]; then
    fail "has been taken out of etcd, and would found a second cluster. Raise its generation to have it rejoin."
  elif [[ $HAD_LIFE == "$LIFE" || ${JOIN[0]} == none ]]; then
    # A lead that named a server would be held to that one's settings, and it is the first to get new ones.
    [[ -d $DB/etcd ]] || fail "has none of the cluster's data. Raise its generation to have it rejoin, or set k3s.restore."
  elif [[ ${JOIN[0]} != found ]]; then
    join_server
  fi
}

before_start() {
  if [[ $RESTORING == true && $IS_LEAD == true ]]; then
    restore_snapshot
  elif [[ $WAY == server:* && -d $DB/etcd ]] && [[ $RESTORING == true || ${HAD_LIFE:-$LIFE} != "$LIFE" ]]; then
    # etcd no longer knows this member. The rest of the folder holds its snapshots.
    rm -rf "$DB/etcd-former"
    mv "$DB/etcd" "$DB/etcd-former"
    rm -f "$STATE/started"
  fi
  rm -f "$STATE/restore"
}

restore_snapshot() {
  local log flags=(--cluster-reset "--cluster-reset-restore-path=$SNAPSHOT")
  [[ $SNAPSHOT != /* ]] || flags+=(--etcd-s3=false)
  # K3s refuses a second reset before a start, as after a run that was cut short.
  rm -f "$DB/reset-flag"
  log=$(timeout "$TIMEOUT" k3s server "${flags[@]}" 2>&1 9>&-) && return
  tail -n 15 <<<"$log" >&2
  fail "cannot restore $SNAPSHOT, and all servers are stopped. Correct k3s.restore and run pulumi up again." \
    "To go on without a restore, take that key out, and on each server run: rm $STATE/restore; systemctl start --no-block k3s"
}
