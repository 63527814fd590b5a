#!/usr/bin/env bash
# Makes a host ready for K3s. Every function converges.
# Values: PRIVATE_IP, LOGIN, MANAGE_KEYS. Lists: AUTHORIZED_KEYS, DISK_NAMES, DISK_DEVICES, DISK_MOUNTS.

# put FILE MODE LINE... replaces a file atomically. The temporary file is private, as it may hold a secret.
put() {
  [[ -d ${1%/*} ]] || mkdir -p "${1%/*}"
  (umask 077 && printf '%s\n' "${@:3}" >"$1.new" && exec chmod "$2" "$1.new")
  mv "$1.new" "$1"
}

# private_link prints the interface that has the private address, and that address with its prefix length.
private_link() {
  ip -4 -o address show | awk -v ip="$PRIVATE_IP/" 'index($4, ip) == 1 && !seen++ { print $2, $4 }'
}

# apt_get waits while a first-boot update holds apt's locks. Only dpkg's own has a timeout option.
apt_get() {
  APT_LOG=$(DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 apt-get -qy -o "DPkg::Lock::Timeout=$TIMEOUT" "$@" 2>&1) && APT_STATUS=0 || APT_STATUS=$?
  ((APT_STATUS == 0)) || [[ $APT_LOG != *'Could not get lock'* ]]
}

# install_packages NAME[=VERSION]... keeps a configuration file that is there already, where dpkg would ask.
install_packages() {
  local package states missing=()
  states=$(dpkg-query -W -f ' ${Package} ${db:Status-Status} ${Package}=${Version} ${db:Status-Status}')
  for package; do
    [[ $states == *" $package installed"* ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  progress "installing packages: ${missing[*]}"
  # A single broken source fails `apt-get update`, and the install may work all the same.
  retry "$TIMEOUT" apt_get update || true
  if [[ $(dpkg --audit) ]]; then
    DEBIAN_FRONTEND=noninteractive dpkg --configure -a >&2 || true
  fi
  if ! retry "$TIMEOUT" apt_get install --no-install-recommends --no-remove --allow-downgrades -o DPkg::Options::=--force-confold "${missing[@]}" || ((APT_STATUS != 0)); then
    fail "cannot install ${missing[*]}. Check the names, the host's apt sources and its route to them: $(tail -n 8 <<<"$APT_LOG")"
  fi
}

configure_kernel() {
  local setting settings=(net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables net.bridge.bridge-nf-call-ip6tables)
  put /etc/modules-load.d/keelson.conf 644 overlay br_netfilter
  # Preflight has seen that the kernel has both; a container cannot load them.
  modprobe -qa overlay br_netfilter || true
  put /etc/sysctl.d/90-keelson.conf 644 "${settings[@]/%/ = 1}"
  for setting in "${settings[@]}"; do
    echo 1 >"/proc/sys/${setting//.//}" || fail "cannot set $setting. A container needs its network sysctls writable."
  done
}

# cloud-init regenerates the host keys whenever it thinks that the instance is new, as after an edit to a VM's settings.
keep_host_keys() {
  if [[ -d /etc/cloud/cloud.cfg.d ]]; then
    put /etc/cloud/cloud.cfg.d/99-keelson.cfg 644 'ssh_deletekeys: false'
  fi
}

# The stack manages only the keys whose line ends in " keelson".
authorize_keys() {
  [[ $MANAGE_KEYS == true ]] || return 0
  local file others
  file=$(getent passwd "$LOGIN" | cut -d: -f6)/.ssh/authorized_keys
  others=$(grep -sv ' keelson$' "$file" || true)
  if ((${#AUTHORIZED_KEYS[@]} == 0)); then
    grep -qs ' keelson$' "$file" || return 0
    [[ $others ]] || fail "would have no authorised SSH key left. Keep one in ssh.publicKeys."
  fi
  # Write as the user. As root, this could be tricked by a symlink into overwriting any file.
  # shellcheck disable=SC2016
  printf '%s\n' ${others:+"$others"} "${AUTHORIZED_KEYS[@]}" | runuser -u "$LOGIN" -- \
    sh -ec 'umask 077; mkdir -p "${0%/*}"; to=$(readlink -f "$0"); cat >"$to.new"; mv "$to.new" "$to"' "$file"
}

# is_listed_disk UNIT: does the stack file still have the device of this mount unit at its mount point?
is_listed_disk() {
  local disk
  for disk in "${!DISK_NAMES[@]}"; do
    grep -qxF "What=${DISK_DEVICES[disk]}" "$1" && grep -qxF "Where=${DISK_MOUNTS[disk]}" "$1" && return
  done
  return 1
}

# release_disks unmounts the disks that have left the stack file, moved, or given way to another device. Their data stays.
release_disks() {
  local unit mount
  for unit in $(disk_units); do
    ! is_listed_disk "$unit" || continue
    mount=$(sed -n 's/^Where=//p' "$unit")
    if mountpoint -q "$mount"; then
      umount "$mount" || fail "cannot unmount $mount, which has left the stack file. Stop what uses it."
    fi
    systemctl -q disable "${unit##*/}"
    rm "$unit"
    systemctl daemon-reload
  done
}

prepare_host() {
  local disk
  # Check before anything is unmounted. The later check also sees the folders that the released disks had covered.
  for disk in "${!DISK_NAMES[@]}"; do
    check_disk "$disk" fail
  done
  keep_host_keys
  authorize_keys
  hooks prepare
  install_packages ca-certificates curl e2fsprogs iptables open-iscsi
  configure_kernel
  find_firewall
  release_disks
  for disk in "${!DISK_NAMES[@]}"; do
    check_disk "$disk" fail
    mount_disk "$disk"
  done
}
