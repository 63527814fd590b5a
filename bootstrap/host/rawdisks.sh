#!/usr/bin/env bash
# Checks that the raw data disks are there, and never opens one. Lists: RAW_NAMES, RAW_DEVICES, DISK_NAMES, DISK_DEVICES.

# check_raw_disks COMPLAIN
check_raw_disks() {
  local raw disk device
  for raw in "${!RAW_NAMES[@]}"; do
    device=${RAW_DEVICES[raw]}
    if ! retry 10 test -b "$device"; then
      "$1" "Raw disk ${RAW_NAMES[raw]} is missing: there is no $device. Attach it, or correct its device."
      continue
    fi
    # A disk has several links in /dev/disk. If a mounted disk were the same device under another link, it would be formatted.
    for disk in "${!DISK_NAMES[@]}"; do
      if test -b "${DISK_DEVICES[disk]}" && [[ $(device_number "${DISK_DEVICES[disk]}") == "$(device_number "$device")" ]]; then
        "$1" "Raw disk ${RAW_NAMES[raw]} ($device) is also data disk ${DISK_NAMES[disk]} (${DISK_DEVICES[disk]}). Give each its own device."
      fi
    done
  done
}

on_check_raw_disks() {
  check_raw_disks problem
}

on_prepare_raw_disks() {
  local device
  check_raw_disks fail
  mkdir -p "${RAW_RECORD%/*}"
  for device in "${RAW_DEVICES[@]}"; do
    was_raw "$device" || echo "$device" >>"$RAW_RECORD"
  done
}
