#!/usr/bin/env bash
# Applies the user's packages, files, modules, sysctls, services and commands, and reverts those that were removed from the stack file.
# Each change is recorded on the host before it is made, so an interrupted run can be finished or undone.
# Values: LIFE. Lists: PACKAGES, MODULES, SYSCTLS (NAME=VALUE), SERVICES, COMMANDS,
# FILES and for each of those FILE_CONTENTS (in base64), FILE_MODES, FILE_OWNERS and FILE_RESTARTS.

RECORDS=/var/lib/keelson/host
MODULES_FILE=/etc/modules-load.d/keelson-host.conf
# It sorts after 99-sysctl.conf, so that these values also win at a boot.
SYSCTLS_FILE=/etc/sysctl.d/99-zz-keelson-host.conf
KERNEL_SETTINGS=/proc/sys

digest_of() {
  printf %s "$1" | sha256sum | cut -c 1-32
}

# queue_restarts RECORD queues a file's units for a restart. Call it before the file changes, so that a failure in between loses no restart.
queue_restarts() {
  cat "$1/restart" >>"$RECORDS/restart"
}

# record_file PATH backs up the original file before the stack first writes it, and sets RECORD to the backup's folder.
record_file() {
  RECORD=$RECORDS/files/$(digest_of "$1")
  [[ ! -d $RECORD ]] || return 0
  rm -rf "$RECORDS/new"
  mkdir -p "$RECORDS/new" "$RECORDS/files"
  printf %s "$1" >"$RECORDS/new/path"
  : >"$RECORDS/new/restart"
  if [[ -e $1 || -L $1 ]]; then
    cp -a "$1" "$RECORDS/new/original"
  fi
  mv "$RECORDS/new" "$RECORD"
}

# place_file INDEX writes a file, unless its content, mode and owner are already right.
place_file() {
  local path=${FILES[$1]} owner=${FILE_OWNERS[$1]} wanted=$RECORDS/wanted
  [[ ! -e $path || -f $path ]] || fail "cannot write $path, which is a folder or a device there. Correct host.files."
  base64 -d <<<"${FILE_CONTENTS[$1]}" >"$wanted"
  # To chown, "USER:" means the user's login group. That form does not work for a numeric ID.
  [[ $owner == *:* || $owner != *[!0-9]* ]] || owner+=:
  chown "$owner" "$wanted" || fail "has no user or group ${FILE_OWNERS[$1]} to own $path. List the package that makes it, or give the owner by number."
  chmod "${FILE_MODES[$1]}" "$wanted"
  record_file "$path"
  echo "${FILE_RESTARTS[$1]}" >"$RECORD/restart"
  if ! cmp -s "$wanted" "$path" || [[ $(stat -c '%a %u %g' "$wanted") != "$(stat -c '%a %u %g' "$path")" ]]; then
    queue_restarts "$RECORD"
    replace_file "$wanted" "$path"
  fi
  rm "$wanted"
}

# replace_file SOURCE PATH replaces a file atomically, even if PATH is on another filesystem.
replace_file() {
  mkdir -p "${2%/*}/"
  rm -f "$2.keelson-new"
  cp -a "$1" "$2.keelson-new"
  mv -T "$2.keelson-new" "$2" || fail "cannot write $2. Correct host.files. mv says:"
}

# restore_files [KEPT...] restores the original of each managed file, except the KEPT ones.
restore_files() {
  local record path kept
  for record in "$RECORDS"/files/*/; do
    [[ -f $record/path ]] || continue
    path=$(<"$record/path")
    for kept; do
      [[ $kept != "$path" ]] || continue 2
    done
    queue_restarts "$record"
    if [[ -e $record/original || -L $record/original ]]; then
      replace_file "$record/original" "$path"
    else
      rm -f "$path"
    fi
    # Delete the record atomically: a record without its backup would mean that there was no original file.
    rm -rf "$RECORDS/new"
    mv "$record" "$RECORDS/new"
    rm -r "$RECORDS/new"
  done
}

# A container cannot load a module, and can use one that its host has.
has_module() {
  [[ -d /sys/module/${1//-/_} ]] || grep -qw "$1" /proc/filesystems
}

load_modules() {
  local module error
  for module in "${MODULES[@]}"; do
    error=$(modprobe "$module" 2>&1) || has_module "$module" ||
      fail "cannot load the module $module ($error). List the package that has it; for a container, load it on its host."
  done
  write_or_remove "$MODULES_FILE" "${MODULES[@]}"
}

write_or_remove() {
  if (($# > 1)); then
    put "$1" 644 "${@:2}"
  else
    rm -f "$1"
  fi
}

# In a sysctl's name the dots and the slashes of its path have changed places.
sysctl_file() {
  echo "$KERNEL_SETTINGS/$(tr ./ /. <<<"$1")"
}

set_sysctls() {
  local setting name file record
  mkdir -p "$RECORDS/sysctls"
  for setting in "${SYSCTLS[@]}"; do
    name=${setting%%=*}
    file=$(sysctl_file "$name") record=$RECORDS/sysctls/${name//\//%}
    [[ -f $file ]] || fail "has no sysctl $name. Correct host.sysctls, or list the module that brings it in host.modules."
    [[ -f $record ]] || put "$record" 600 "$(cat "$file")"
    printf '%s\n' "${setting#*=}" >"$file" ||
      fail "cannot set $setting. In a container, set all but the network's sysctls on its host. The kernel says:"
  done
  write_or_remove "$SYSCTLS_FILE" "${SYSCTLS[@]}"
}

# restore_sysctls [KEPT...] restores the original value of each managed sysctl, except the KEPT ones.
# A sysctl may have disappeared with its module or interface, which is no error.
restore_sysctls() {
  local record name setting
  for record in "$RECORDS"/sysctls/*; do
    [[ -f $record ]] || continue
    name=${record##*/}
    name=${name//%//}
    for setting; do
      [[ ${setting%%=*} != "$name" ]] || continue 2
    done
    cat "$record" 2>/dev/null >"$(sysctl_file "$name")" || true
    rm "$record"
  done
}

# control_unit WORD... UNIT runs systemctl with a timeout, since it would wait for ever for some units.
control_unit() {
  local unit=${*: -1} earlier_run
  earlier_run=$(systemctl show -P InvocationID "$unit") || true
  timeout "$TIMEOUT" systemctl -q "$@" 9>&- && stays_up "$unit" "$earlier_run" && return
  journalctl -q -n 15 -o cat -u "$unit" >&2
  return 1
}

# stays_up UNIT EARLIER_RUN is needed as systemctl also succeeds for a unit that it has skipped, or that dies just after its start.
stays_up() {
  local run
  run=$(systemctl show -P InvocationID "$1")
  [[ $run == "$2" ]] || sleep 2
  [[ $(systemctl show -P InvocationID "$1") == "$run" && $(systemctl show -P Result "$1") == success && $(systemctl show -P ConditionResult "$1") == yes ]]
}

# restart_units restarts the queued units that are running or have failed. A failed one may be waiting for the corrected file.
restart_units() {
  local unit units
  [[ -f $RECORDS/restart ]] || return 0
  systemctl daemon-reload
  mapfile -t units < <(tr ' ' '\n' <"$RECORDS/restart" | sort -u)
  for unit in "${units[@]}"; do
    [[ $unit && $(systemctl show -P ActiveState "$unit") != inactive ]] || continue
    control_unit restart "$unit" || "$1" "cannot restart $unit after its file has changed. Its journal says:"
  done
  rm "$RECORDS/restart"
}

start_services() {
  local unit
  for unit in "${SERVICES[@]}"; do
    control_unit enable --now "$unit" || fail "cannot start $unit of host.services. systemd says:"
  done
}

# run_commands runs each command that has not yet succeeded in this installation. The records of removed commands are deleted first,
# so that undoing an edit runs the earlier command again.
run_commands() {
  local i record records=() status
  local -A seen=()
  mkdir -p "$RECORDS/commands"
  for i in "${!COMMANDS[@]}"; do
    record=$RECORDS/commands/$(digest_of "$LIFE ${COMMANDS[i]}")
    seen[$record]+=x
    records+=("$record${seen[$record]}")
  done
  for record in "$RECORDS"/commands/*; do
    [[ " ${records[*]} " == *" $record "* ]] || rm -f "$record"
  done
  for i in "${!COMMANDS[@]}"; do
    [[ ! -f ${records[i]} ]] || continue
    progress "running command $((i + 1)) of host.run"
    # The command is read from a file, as it may hold a secret. Its output goes to a file, as a daemon that it starts would keep a pipe open.
    printf '%s\n' "${COMMANDS[i]}" >"$RECORDS/command"
    status=0
    (cd / && hooks outbound && HOME=~root exec timeout -k 10 "$TIMEOUT" bash -eo pipefail "$RECORDS/command") &>"$RECORDS/output" 9>&- || status=$?
    ((status == 0)) || report_command "$i" "$status"
    touch "${records[i]}"
  done
  rm -f "$RECORDS"/{command,output}
}

# report_command INDEX STATUS
report_command() {
  local how="ended with status $2"
  (($2 != 124)) || how="took over $TIMEOUT s (k3s.timeout)"
  tail -n 40 "$RECORDS/output" | awk 1 >&2
  fail "command $(($1 + 1)) of host.run $how; its output follows. It starts with: ${COMMANDS[$1]%%$'\n'*}"
}

apply_host_settings() {
  local i
  restore_files "${FILES[@]}"
  for i in "${!FILES[@]}"; do
    place_file "$i"
  done
  load_modules
  restore_sysctls "${SYSCTLS[@]}"
  set_sysctls
  restart_units fail
  start_services
}

configure() {
  lock_own_host
  install -d -m 700 "$RECORDS"
  put "$RECORDS/settings" 600 "$(declare -p MODULES SYSCTLS SERVICES COMMANDS FILES FILE_{CONTENTS,MODES,OWNERS,RESTARTS})"
  hooks outbound
  install_packages "${PACKAGES[@]}"
  apply_host_settings
  # On a host that is about to be reinstalled, the commands run later: the uninstall would delete what they put into K3s's folders.
  [[ $OWNER_LIFE != "$LIFE" ]] || run_commands
  # A package or a command may just have turned a firewall on.
  find_firewall
}

# A reinstall empties K3s's folders, so the apply step applies the settings again. Without a reinstall this finds nothing to do.
on_start_host_settings() {
  # shellcheck source=/dev/null
  . "$RECORDS/settings"
  apply_host_settings
  run_commands
}

# A service that fails to restart must not block the node's removal.
on_removal_host_settings() {
  [[ -d $RECORDS ]] || return 0
  restore_files
  restore_sysctls
  rm -f "$MODULES_FILE" "$SYSCTLS_FILE"
  restart_units echo
  rm -rf "$RECORDS"
}
