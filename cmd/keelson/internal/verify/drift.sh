#!/usr/bin/env bash
# Reports what is compared with the stack file, and changes nothing. Files are compared by hash, so their content is never sent to the host.

# unit_facts UNIT PRIVATE_IP
unit_facts() {
  echo "enabled $(systemctl is-enabled "$1" 2>/dev/null)"
  [[ ! -f /var/lib/keelson/applied ]] || echo "applied $(stat -c %Y /var/lib/keelson/applied)"
  ip -4 -o address show | awk -v ip="$2/" 'index($4, ip) == 1 && !seen++ { print "interface", $2 }'
}

# owner_ids USER[:GROUP] prints the UID:GID that configure.sh would set. Without a group, a user name gets its login group, and a UID gets group 0.
owner_ids() {
  local user=${1%%:*} group=0
  if [[ $1 == *:?* ]]; then
    group=${1#*:}
    [[ $group != *[!0-9]* ]] || group=$(getent group "$group" | cut -d : -f 3)
  elif [[ $user == *[!0-9]* ]]; then
    group=$(id -g "$user" 2>/dev/null)
  fi
  [[ $user != *[!0-9]* ]] || user=$(id -u "$user" 2>/dev/null)
  echo "$user:$group"
}

# host_file INDEX PATH OWNER
host_file() {
  local hash
  if [[ ! -e $2 && ! -L $2 ]]; then
    echo "file $1 missing"
  elif [[ -L $2 ]]; then
    echo "file $1 link"
  elif [[ ! -f $2 ]]; then
    echo "file $1 other"
  elif hash=$(sha256sum <"$2"); then
    echo "file $1 regular ${hash%% *} $(stat -c '%a %Y %u:%g' "$2") $(owner_ids "$3")"
  fi
}

# host_sysctl NAME FILE
host_sysctl() {
  local value
  if [[ ! -f $2 ]]; then
    echo "sysctl $1 missing"
  elif [[ $(stat -c %A "$2") != -r* ]]; then
    echo "sysctl $1 write-only"
  elif value=$(<"$2"); then
    echo "sysctl $1 value ${value//$'\n'/ }"
  fi
}

# boot_sysctls FILE...
boot_sysctls() {
  cat "$@" 2>/dev/null | tr -d ' \t' | sed 's/^/boot-sysctl /'
}

# authorized_keys USER
authorized_keys() {
  local file keys=''
  file=$(getent passwd "$1" | cut -d : -f 6)/.ssh/authorized_keys
  [[ ! -e $file ]] || keys=$(base64 -w 0 "$file") || return 0
  echo "authorized-keys read $keys"
}

pending_reboot() {
  local reason
  if reason=$(asks_for_reboot); then
    echo "reboot pending $reason"
  else
    echo "reboot none"
  fi
}

# etcd_members uses the steps' own load_members, so it sees the same members and health as the quorum rule.
# shellcheck disable=SC2034
etcd_members() {
  local address state APIS=(127.0.0.1)
  load_members || return 0
  for address in "${!MEMBER[@]}"; do
    state=learner
    ! is_among "$address" "${VOTERS[@]}" || state=unhealthy
    ! is_among "$address" "${HEALTHY[@]}" || state=healthy
    echo "member $address $state"
  done
}

# bucket_snapshots lists the bucket through the running K3s, and so with K3s's credentials and proxy.
bucket_snapshots() {
  local listing
  if listing=$(timeout 40 k3s etcd-snapshot ls 2>/dev/null); then
    echo bucket-listed
    awk '$2 ~ "^s3://" { print "bucket-snapshot", $1, $NF }' <<<"$listing"
  fi
}

# time_zone prints the zone in which the snapshot schedule runs.
time_zone() {
  local zone
  zone=$(readlink /etc/localtime)
  echo "time-zone $(date +%z) ${zone##*zoneinfo/}"
}
