#!/usr/bin/env bash
# Runs on a server, and takes a snapshot before the servers change. Values: ADDRESS, KEEP. Lists: APIS, the servers that could take it, the best first.

# ask_for_snapshots ADDRESS COMMAND [FLAG...] leaves what K3s has said in SAID. The name is this stack's, so it prunes no other's.
# shellcheck disable=SC2153
ask_for_snapshots() {
  local server=()
  # Releases before April 2024 can only ask their own.
  [[ $1 == "$ADDRESS" ]] || server=("--etcd-server=https://$1:6443")
  SAID=$(timeout "$TIMEOUT" k3s etcd-snapshot "$2" "${server[@]}" "--name=before-change-${CLUSTER:0:8}" "${@:3}" 2>&1)
}

# try_snapshot ADDRESS [FLAG...]: K3s names the snapshot once for each place that has it, and does not fail where an upload has.
try_snapshot() {
  local saved
  ask_for_snapshots "$1" save "${@:2}" || return 1
  mapfile -t saved < <(sed -En 's/.*msg="(Snapshot |Saving etcd snapshot to .*\/|S3 upload complete for )(before-change-[^ "]*).*/\2/p' <<<"$SAID")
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
  # Without a quorum there is nothing to take one of, and the edit may be what repairs the cluster.
  has_our_k3s && retry 10 load_members || return 0
  progress 'taking an etcd snapshot'
  for address in "${candidates[@]}" "${HEALTHY[@]}"; do
    is_among "$address" "${HEALTHY[@]}" || continue
    # So may it be what repairs the way to the bucket.
    if try_snapshot "$address" || try_snapshot "$address" --etcd-s3=false; then
      return
    fi
  done
  fail "no server has taken a snapshot, so none was changed. Make room in the snapshot folder, or set k3s.snapshots.beforeChanges to 0 to go on without one." \
    "K3s says: ${SAID##*$'\n'}"
}
