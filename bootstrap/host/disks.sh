#!/usr/bin/env bash
# Checks, formats and mounts data disks. Lists: DISK_NAMES, DISK_DEVICES, DISK_MOUNTS.

# It lists the devices that have been raw disks on this host.
RAW_RECORD=/var/lib/keelson/raw-disks

# was_raw DEVICE also knows the disk by another of its links.
was_raw() {
  local recorded
  [[ -f $RAW_RECORD ]] || return 1
  while read -r recorded; do
    [[ $(readlink -m "$recorded") != "$(readlink -m "$1")" ]] || return 0
  done <"$RAW_RECORD"
  return 1
}

# is_zero DEVICE OFFSET LENGTH
is_zero() {
  cmp -s -i "$2:0" -n "$3" "$1" /dev/zero
}

# Having no signature is not enough: encrypted and raw data have none. Reading all of a large disk would take hours,
# so this reads both ends, 256 places between them, and then as much as ten seconds allow.
is_blank() {
  local size edge i status=0
  size=$(blockdev --getsize64 "$1") || return 1
  edge=$((size < 1 << 26 ? size : 1 << 26))
  is_zero "$1" 0 "$edge" && is_zero "$1" $((size - edge)) "$edge" || return 1
  for ((i = 1; size > 1 << 30 && i < 256; i++)); do
    is_zero "$1" $((i * (size >> 8))) 65536 || return 1
  done
  timeout 10 cmp -s -n "$size" "$1" /dev/zero || status=$?
  ((status == 0 || status == 124))
}

# device_number prints MAJOR:MINOR. Before coreutils 9, stat has them only in hexadecimal.
device_number() {
  local number
  number=$(stat -Lc %t:%T "$1")
  echo "$((16#${number%:*})):$((16#${number#*:}))"
}

signature() {
  blkid -p -o value -s "$2" "$1" || true
}

# check_disk INDEX COMPLAIN calls COMPLAIN unless the disk can be mounted without losing or hiding anything.
check_disk() {
  local device=${DISK_DEVICES[$1]} mount=${DISK_MOUNTS[$1]} disk="Data disk ${DISK_NAMES[$1]}" type places
  if ! retry 10 test -b "$device"; then
    "$2" "$disk is missing: there is no $device. Attach it, or correct its device."
    return
  fi
  places=$(findmnt -rn -o MAJ:MIN,TARGET | awk -v id="$(device_number "$device")" '$1 == id { print $2 }')
  type=$(signature "$device" TYPE)$(signature "$device" PTTYPE)
  if grep -qxF "$mount" <<<"$places"; then
    return
  elif [[ $places ]] && ! is_our_mount "$places"; then
    "$2" "$disk ($device) is already mounted at ${places%%$'\n'*}. Unmount it, or correct its mount."
  elif would_hide_files "$mount"; then
    "$2" "$disk would hide what is in $mount. Move that away, or choose another mount."
  elif [[ $type != ext4 && $type != xfs ]] && was_raw "$device"; then
    # The disk's former user may have written only to places that is_blank does not sample.
    "$2" "$disk ($device) has been a raw disk${type:+ and holds $type}, so it is not formatted." \
      "Set raw: true again or, if its data may go, make a filesystem on it with mkfs.ext4."
  elif [[ $type != ext4 && $type != xfs ]] && ! is_blank "$device"; then
    "$2" "$disk ($device) holds data (${type:-of no known kind}), so it is not formatted." \
      "Name an ext4 or XFS partition or a blank disk, or erase this one with 'blkdiscard -z'."
  fi
}

# is_our_mount FOLDER: has an earlier run mounted a disk there? Then release_disks unmounts it, if it is no longer listed.
is_our_mount() {
  local unit
  for unit in $(disk_units); do
    [[ $(sed -n 's/^Where=//p' "$unit") != "$1" ]] || return 0
  done
  return 1
}

would_hide_files() {
  if mountpoint -q "$1"; then
    ! is_our_mount "$1"
  else
    [[ -e $1 && $(ls -A "$1") ]]
  fi
}

# A mount unit, not fstab: in a container systemd ignores the devices in fstab.
mount_disk() {
  local name=${DISK_NAMES[$1]} device=${DISK_DEVICES[$1]} mount=${DISK_MOUNTS[$1]} unit
  unit=$(systemd-escape --path --suffix=mount "$mount")
  if ! mountpoint -q "$mount" && [[ -z $(signature "$device" TYPE) ]] && is_blank "$device"; then
    progress "formatting the data disk $name"
    mkfs.ext4 -q -m 0 -L "$name" "$device"
  fi
  # If the host's owner has mounted the disk, Keelson writes no unit for it.
  if ! mountpoint -q "$mount" || ! systemctl show -P FragmentPath "$unit" | grep -q .; then
    put "/etc/systemd/system/$unit" 644 '[Unit]' "Description=Keelson data disk $name" \
      '[Mount]' "What=$device" "Where=$mount" 'Options=nofail' '[Install]' 'WantedBy=multi-user.target'
    systemctl daemon-reload
    systemctl -q enable --now "$unit" || fail "cannot mount $device at $mount: $(journalctl -n 5 -o cat -u "$unit")"
  fi
  grow_filesystem "$device"
}

grow_filesystem() {
  [[ $(signature "$1" TYPE) == ext4 ]] || return 0
  local filled rescan
  # A SCSI disk, as Oracle's volumes are, may show its new size only when asked.
  rescan=/sys/dev/block/$(device_number "$1")/device/rescan
  [[ ! -w $rescan ]] || echo 1 >"$rescan"
  filled=$(dumpe2fs -h "$1" 2>/dev/null | awk '/^Block count:/ { n = $3 } /^Block size:/ { printf "%.0f", n * $3 }')
  if (($(blockdev --getsize64 "$1") - filled >= 1 << 24)); then
    resize2fs "$1" >&2 || fail "$1 has grown, and its filesystem could not follow. Grow it by hand with resize2fs, which says:"
  fi
}
