#!/usr/bin/env bash
# Finds the mount units that Keelson wrote. Needed also where no data disk is left.

disk_units() {
  grep -ls '^Description=Keelson data disk ' /etc/systemd/system/*.mount || true
}
