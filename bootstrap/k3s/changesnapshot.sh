#!/usr/bin/env bash
# Runs on a server, and takes a snapshot before the servers change. Values: ADDRESS, KEEP. Lists: APIS, the servers that could take it, the best first.

# ask_for_snapshots ADDRESS COMMAND [FLAG...] sets SNAPSHOT_LOG to K3s's output. The
# snapshots' name is unique to this stack, so pruning spares all others.
# shellcheck disable=SC2153
ask_for_snapshots() {
  local server=()
  # K3s releases before April 2024 lack --etcd-server, and can only snapshot the local server.
  [[ $1 == "$ADDRESS" ]] || server=("--etcd-server=https://$1:6443")
  SNAPSHOT_LOG=$(timeout "$TIMEOUT" k3s etcd-snapshot "$2" "${server[@]}" "--name=before-change-${CLUSTER:0:8}" "${@:3}" 2>&1)
}

# try_snapshot ADDRESS [FLAG...]: K3s exits with 0 even if the upload fails. It logs the
# snapshot once for each place that has it, so count those lines.
try_snapshot() {
  local saved
  ask_for_snapshots "$1" save "${@:2}" || return 1
  mapfile -t saved < <(sed -En 's/.*msg="(Snapshot |Saving etcd snapshot to .*\/|S3 upload complete for )(before-change-[^ "]*).*/\2/p' <<<"$SNAPSHOT_LOG")
  ((${#saved[@]} > 0)) || return 1
  result snapshot "${saved[0]}"
  result server "$1"
  if ((${#saved[@]} == 1)) && grep -qsx '"etcd-s3": true' "$ETC/config.yaml"; then
    result not-uploaded true
  fi
  ask_for_snapshots "$1" prune "--etcd-snapshot-retention=$KEEP" "${@:2}" || true
}

snapshot_before_change() {
  local address candidates=("${APIS[@]}")
  read_owner
  # Without a quorum no snapshot can be taken. Go on without one, as this edit may be the fix.
  has_our_k3s && retry 10 load_members || return 0
  progress 'taking an etcd snapshot'
  for address in "${candidates[@]}" "${HEALTHY[@]}"; do
    is_among "$address" "${HEALTHY[@]}" || continue
    # If the upload fails, try a local snapshot: this edit may also be the fix for the bucket.
    if try_snapshot "$address" || try_snapshot "$address" --etcd-s3=false; then
      return
    fi
  done
  fail "no server has taken a snapshot, so none was changed. Make room in the snapshot folder, or set k3s.snapshots.beforeChanges to 0 to go on without one." \
    "K3s says: ${SNAPSHOT_LOG##*$'\n'}"
}
