#!/usr/bin/env bash
# Reboots a host once the step has ended, so that the step itself succeeds.

# Every boot empties /run, in a container too.
# shellcheck disable=SC2034
REBOOT_UNIT=keelson-reboot UNTIL_REBOOT=/run/keelson-until-reboot

# A running sshd keeps working with a broken configuration, but would not start after the reboot.
require_valid_sshd() {
  local error
  ! systemctl -q is-active ssh || error=$(sshd -t 2>&1) ||
    fail "was not rebooted, as its sshd would not start again. Repair that, and run pulumi up again: $error"
}

# schedule_reboot has its unit stay active until the shutdown has begun, which an inhibitor may delay.
schedule_reboot() {
  systemd-run -q --unit "$REBOOT_UNIT" --collect sh -c "flock /run/keelson.lock sleep 2 && systemctl reboot && sleep $TIMEOUT"
  result rebooting true
}
