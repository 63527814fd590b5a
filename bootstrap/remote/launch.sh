#!/usr/bin/env bash
# The head of every script. The rest of standard input goes to a second shell, which runs as root and with a deadline.
# Arguments: the step, and the seconds that it may take.

launch() {
  local elevate=() status=0
  if ((EUID != 0)); then
    if ! sudo -n true </dev/null; then
      echo "keelson: $(id -un) on $HOSTNAME is not root and cannot use sudo without a password." \
        "Allow it (NOPASSWD:ALL), or set ssh.user." >&2
      exit 1
    fi
    elevate=(sudo -n)
  fi
  "${elevate[@]}" timeout -k 10 "$2" bash -s -- "$1" || status=$?
  if ((status == 124)); then
    echo "keelson: $1 on $HOSTNAME took over $2 s. Run pulumi up again, or raise k3s.timeout." >&2
  fi
  exit "$status"
}

launch "$@"
