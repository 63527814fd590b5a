#!/usr/bin/env bash
# An adopted node's part in the apply step: while K3s is stopped, the stack file's settings replace its own.
# Lists: FLAG_VARIABLES, the environment variables that K3s reads as flags; HOST_FILES, the paths in the node's host section.

SQLITE_DROP_IN=$UNITS/k3s.service.d/keelson-sqlite.conf

# The cluster may have more servers than the stack file lists, so ask etcd before this one stops.
on_stop_adoption() {
  # shellcheck disable=SC2034
  local KUBECONFIG=$ETC/k3s.yaml APIS=(127.0.0.1)
  [[ $ROLE == server && -d $DB/etcd/member ]] && systemctl -q is-active k3s && retry 5 load_members || return 0
  if [[ -f $STATE/adopting ]] || ((${#VOTERS[@]} > 2)); then
    require_quorum "$PRIVATE_IP" stops
  fi
}

# copy_sqlite takes the write-ahead log too, which holds the newest rows, and the token that opens the database.
copy_sqlite() {
  local copy=$DB/sqlite-before-adoption
  rm -rf "$copy"
  install -d -m 700 "$copy" && cp -p "$DB"/state.db* "$DATA/server/token" "$copy" && sync -f "$copy" && return
  rm -rf "$copy"
  start_k3s
  fail "cannot copy its SQLite database to $copy, and runs as before. Make room there, and run pulumi up."
}

# K3s renames the database once it has migrated all keys to etcd. After an interrupted migration it would serve only a part of them,
# so the unit deletes etcd's data for as long as the database is there.
guard_move_to_etcd() {
  put "$SQLITE_DROP_IN" 644 '[Service]' "ExecStartPre=/bin/sh -c 'test ! -f $DB/state.db || rm -rf $DB/etcd'"
}

# remove_flags UNIT deletes ExecStart and K3s's variables from the unit's drop-ins and environment files. The installer rewrites the unit itself.
remove_flags() {
  local file files variables
  variables=$(IFS='|' && echo "${FLAG_VARIABLES[*]}")
  mapfile -t files < <(systemctl show -P EnvironmentFiles "$1" | sed 's/ (ignore_errors=.*//')
  for file in "${files[@]}"; do
    [[ ! -f $file || " ${HOST_FILES[*]} " == *" $file "* ]] || sed -Ei --follow-symlinks "/^\s*($variables)\s*=/d" "$file"
  done
  for file in "$UNITS/$1.service.d"/*.conf; do
    [[ -f $file && " ${HOST_FILES[*]} " != *" $file "* ]] || continue
    # The first expression joins a directive's lines.
    sed -Ei --follow-symlinks -e ':next; /^[^#;].*\\$/ { N; b next }' -e "/^\s*(ExecStart\s*=|Environment\s*=.*\b($variables)=)/d" "$file"
  done
}

on_claim_adoption() {
  [[ -f $STATE/adopting ]] || return 0
  local file name
  if [[ -f $STATE/sqlite && -f $DB/state.db ]]; then
    copy_sqlite
    guard_move_to_etcd
  fi
  # Write the new settings before the old ones are deleted, so that K3s has all of them if this is interrupted.
  write_settings
  for file in "$ETC"/config.yaml.d/*; do
    [[ ${file,,} != *.y*ml || $file == */[0-9][0-9]-keelson-* || " ${HOST_FILES[*]} " == *" $file "* ]] || rm "$file"
  done
  # Earlier playbooks call an agent's unit k3s-node.
  for file in "$UNITS"/k3s*.service; do
    name=$(basename "$file" .service)
    grep -qsE '^ExecStart=\S*/k3s\b' "$file" || continue
    remove_flags "$name"
    [[ $name != "$UNIT" ]] || continue
    systemctl -q disable --now "$name"
    rm "$file"
  done
  systemctl daemon-reload
  rm "$STATE/adopting"
}

on_ready_adoption() {
  [[ -f $STATE/sqlite && ! -f $DB/state.db ]] || return 0
  rm -f "$SQLITE_DROP_IN" "$STATE/sqlite"
  systemctl daemon-reload
}

on_removal_adoption() {
  rm -f "$SQLITE_DROP_IN" "$STATE"/{adopting,sqlite}
}
