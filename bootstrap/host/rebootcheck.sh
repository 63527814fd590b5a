#!/usr/bin/env bash
# Whether the system asks for a reboot. It needs no other code and no privileges, so that a patch and a check for drift ask alike.

REBOOT_REQUIRED=/run/reboot-required KERNELS=/boot BOOT_RECORD=/proc/stat

# asks_for_reboot prints why, or fails.
asks_for_reboot() {
  local packages kernel
  if [[ -e $REBOOT_REQUIRED ]]; then
    packages=$(sort -u "$REBOOT_REQUIRED.pkgs" 2>/dev/null | paste -sd ' ') || true
    echo "$REBOOT_REQUIRED exists${packages:+, for $packages}"
    return 0
  fi
  # A container runs its host's kernel, whatever it has in /boot.
  ! systemd-detect-virt -qc || return 1
  kernel=$(kernels_since_boot | sort -V | tail -n 1)
  [[ $kernel ]] && echo "$kernel was installed after the last boot"
}

# Debian's kernel packages do not write /run/reboot-required. Comparing versions would miss a kernel that is updated under its old name,
# and would always ask for a reboot on a host that boots an older one on purpose. dpkg sets mtime to the build time, so this uses ctime.
kernels_since_boot() {
  local booted
  booted=$(awk '$1 == "btime" { print $2 }' "$BOOT_RECORD")
  find "$KERNELS/" -maxdepth 1 -type f -name 'vmlinu[xz]-*' -newerct "@$booted" -printf '%f\n' 2>/dev/null || true
}
