#!/usr/bin/env bash
# The preflight's part for a node whose K3s folder is on a data disk, which may not be mounted yet. Values: DATA_DEVICE.

on_check_data_device() {
  # A disk that is missing is check_disk's to report.
  [[ ! -b $DATA_DEVICE ]] || result data-device "$(blockdev --getsize64 "$DATA_DEVICE")"
}
