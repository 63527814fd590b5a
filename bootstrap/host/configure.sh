#!/usr/bin/env bash
# Brings the user's packages, files, modules, sysctls, services and commands to a host, and takes back what has left the stack file.
# The host keeps a record of each change before that is made, so a run that was cut short can be finished or undone.
# Values: LIFE. Lists: PACKAGES, MODULES, SYSCTLS (NAME=VALUE), SERVICES, COMMANDS,
# FILES and for each of those FILE_CONTENTS (in base64), FILE_MODES, FILE_OWNERS and FILE_RESTARTS.

RECORDS=/var/lib/keelson/host
MODULES_FILE=/etc/modules-load.d/keelson-host.conf
# It sorts after 99-sysctl.conf, so that these values also win at a boot.
SYSCTLS_FILE=/etc/sysctl.d/99-zz-keelson-host.conf
KERNEL_SETTINGS=/proc/sys

name_of() {
  printf %s "$1" | sha256sum | cut -c 1-32
}

# owe_restarts RECORD notes the units to restart before their file changes, so that a failure in between loses none.
owe_restarts() {
  cat "$1/restart" >>"$RECORDS/restart"
}

# record_file PATH saves what is there before the stack first writes it, and leaves the record's folder in RECORD.
record_file() {
  RECORD=$RECORDS/files/$(name_of "$1")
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

# place_file INDEX leaves a file alone that is as it should be.
place_file() {
  local path=${FILES[$1]} owner=${FILE_OWNERS[$1]} wanted=$RECORDS/wanted
  [[ ! -e $path || -f $path ]] || fail "cannot write $path, which is a folder or a device there. Correct host.files."
  base64 -d <<<"${FILE_CONTENTS[$1]}" >"$wanted"
  # "USER:" stands for that user's own group, which a mere number has none of.
  [[ $owner == *:* || $owner != *[!0-9]* ]] || owner+=:
  chown "$owner" "$wanted" || fail "has no user or group ${FILE_OWNERS[$1]} to own $path. List the package that makes it, or give the owner by number."
  chmod "${FILE_MODES[$1]}" "$wanted"
  record_file "$path"
  echo "${FILE_RESTARTS[$1]}" >"$RECORD/restart"
  if ! cmp -s "$wanted" "$path" || [[ $(stat -c '%a %u %g' "$wanted") != "$(stat -c '%a %u %g' "$path")" ]]; then
    owe_restarts "$RECORD"
    replace_file "$wanted" "$path"
  fi
  rm "$wanted"
}

# replace_file SOURCE PATH takes one step, also where PATH is on another filesystem.
replace_file() {
  mkdir -p "${2%/*}/"
  rm -f "$2.keelson-new"
  cp -a "$1" "$2.keelson-new"
  mv -T "$2.keelson-new" "$2" || fail "cannot write $2. Correct host.files. mv says:"
}

# restore_files [KEPT...] takes back each file but those.
restore_files() {
  local record path kept
  for record in "$RECORDS"/files/*/; do
    [[ -f $record/path ]] || continue
    path=$(<"$record/path")
    for kept; do
      [[ $kept != "$path" ]] || continue 2
    done
    owe_restarts "$record"
    if [[ -e $record/original || -L $record/original ]]; then
      replace_file "$record/original" "$path"
    else
      rm -f "$path"
    fi
    # The record goes in one step: half of one would say that there had been no file.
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

# restore_sysctls [KEPT...] gives all others the values that they had. One whose module or interface has gone has none to get back.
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

# control_unit WORD... UNIT runs systemctl, which by itself would wait for ever for some units.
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

# restart_units restarts those that are running, or that have failed, as on the file that has just been corrected.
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

# run_commands runs each that has not succeeded in this installation. A command that has left the list is forgotten first,
# so an edit that is undone runs the earlier command again.
run_commands() {
  local i record records=() status
  local -A seen=()
  mkdir -p "$RECORDS/commands"
  for i in "${!COMMANDS[@]}"; do
    record=$RECORDS/commands/$(name_of "$LIFE ${COMMANDS[i]}")
    seen[$record]+=x
    records+=("$record${seen[$record]}")
  done
  for record in "$RECORDS"/commands/*; do
    [[ " ${records[*]} " == *" $record "* ]] || rm -f "$record"
  done
  for i in "${!COMMANDS[@]}"; do
    [[ ! -f ${records[i]} ]] || continue
    progress "running command $((i + 1)) of host.run"
    # From a file, as it may hold a secret. Into a file, as a daemon that it starts would keep a pipe open.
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
  # On a host that is about to be reinstalled, what they put into K3s's folders would go with the old installation.
  [[ $ITS_LIFE != "$LIFE" ]] || run_commands
  # A package or a command may just have closed it.
  find_firewall
}

# A reinstall has just emptied K3s's folders, and so the apply step does it all again. Otherwise this finds nothing to do.
on_start_host_settings() {
  # shellcheck source=/dev/null
  . "$RECORDS/settings"
  apply_host_settings
  run_commands
}

# A service that does not come back must not keep a node from leaving.
on_removal_host_settings() {
  [[ -d $RECORDS ]] || return 0
  restore_files
  restore_sysctls
  rm -f "$MODULES_FILE" "$SYSCTLS_FILE"
  restart_units echo
  rm -rf "$RECORDS"
}
