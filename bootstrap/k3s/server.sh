#!/usr/bin/env bash
# A server's part in each step: initializing the cluster, joining and restarting.
# Values: IS_LEAD, RESTORATION, STALE, SNAPSHOT_DIR, FALLBACK_CONFIG, MAY_FOUND; from the etcd-membership step JOINS, PEERS, SERVER_COUNT, WAIT.

DB=$DATA/server/db
STABLE_SECONDS=10

# has_data holds if this host has the cluster's etcd data, from this installation and not from before the last restore.
# An adopted server may still have it in SQLite, from where K3s migrates it at a start with cluster-init.
has_data() {
  [[ $OWNER_LIFE == "$LIFE" && ! -e $DB/etcd/tombstone ]] || return 1
  [[ -d $DB/etcd/member || -f $STATE/sqlite && -f $DB/state.db ]] || return 1
  [[ $STALE == false ]] || grep -qsxF "$RESTORATION" "$STATE/restoration"
}

check_version() {
  local started=''
  [[ ! -f $STATE/started ]] || read -r _ started <"$STATE/started"
  check_skew "$started"
}

prepare_role() {
  roll_back_restore
  # K3s makes only its default folder, and takes no snapshot at all where another is missing.
  [[ -z $SNAPSHOT_DIR || -d $SNAPSHOT_DIR ]] || install -d -m 700 "$SNAPSHOT_DIR"
  if has_data; then
    check_version
    result data true
  fi
}

# may_start runs before each start of the unit. etcd leaves a tombstone on a removed member, and K3s would then rejoin or start a second cluster.
# The data of an interrupted restore may still point to another cluster's machines.
may_start() {
  [[ ! -e $DATA/server/db/etcd/tombstone && ! -e $STATE/restoring ]]
}

# require_quorum_to_stop ADDRESS allows an only server to stop: such a cluster has no API during a restart in any case.
require_quorum_to_stop() {
  ((SERVER_COUNT == 1)) || require_quorum "$1" stops
}

# shellcheck disable=SC2034,SC2153
choose_join_mode() {
  read -ra JOIN <<<"$PEERS"
  JOIN_MODE='cluster-init: true' MUST_JOIN=''
  if has_data && [[ -f $STATE/restoration && $(<"$STATE/restoration") != "$RESTORATION" ]]; then
    fail "has been restored from a snapshot, which cannot be undone. Set k3s.restore again, and run pulumi up."
  elif has_data && { [[ $JOINS == false ]] || has_joined_since; }; then
    [[ $IS_LEAD == true || -z $PEERS ]] || JOIN_MODE="server: https://${JOIN[0]}:6443"
  elif [[ $PEERS ]]; then
    join_server
    MUST_JOIN=true STABLE_SECONDS=10
  elif [[ $MAY_FOUND == true ]] && [[ $OWNER_LIFE != "$LIFE" || ! -f $STATE/applied ]]; then
    MUST_JOIN=true
  else
    fail "has none of the cluster's data, and there is no other server to get it from. Set k3s.restore."
  fi
}

# The etcd-membership step's result is stored, and may be stale when this step runs again alone.
has_joined_since() {
  local KUBECONFIG=$ETC/k3s.yaml APIS=("${JOIN[@]}")
  ! retry 10 load_members || is_member "$PRIVATE_IP"
}

# A server that is not healthy adds nothing to the quorum, and a restart may be what repairs it.
before_stop() {
  # shellcheck disable=SC2034
  local KUBECONFIG=$ETC/k3s.yaml APIS=(127.0.0.1 "${JOIN[@]}")
  if [[ -z $MUST_JOIN ]] && systemctl -q is-active k3s && retry 5 load_members; then
    require_quorum_to_stop "$PRIVATE_IP"
  fi
}

before_start() {
  if [[ $MUST_JOIN && -d $DB/etcd ]]; then
    # etcd no longer knows this member. The rest of the folder holds its snapshots.
    rm -rf "$DB/etcd-former"
    mv "$DB/etcd" "$DB/etcd-former"
  fi
  rm -f "$STATE/restore"
  put "$STATE/restoration" 644 "$RESTORATION"
}

await_start() {
  [[ $WAIT != true ]] || await_server
  hooks ready
}

await_server() {
  watch_start
  if [[ $FAILURE && $MUST_JOIN && $FALLBACK_CONFIG ]]; then
    (report_failure) || true
    restart_with_shared_settings
    fail "could not join with its own settings, and runs with those that all servers share. Correct its k3sConfig, or remove it."
  fi
  report_failure
  uncordon "$NODE"
}

# A joining server becomes an etcd voter before a bad setting can crash it. As the second of two members, it would take the quorum with it.
# So it is restarted with the settings that are known to work.
restart_with_shared_settings() {
  stop_k3s
  # shellcheck disable=SC2034
  CONFIG=$FALLBACK_CONFIG
  write_settings
  start_k3s
  watch_start
}
