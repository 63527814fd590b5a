#!/usr/bin/env bash
# Goes before the head of a host's first script. In later ones, sudo's own message has to do.

if ((EUID != 0)) && ! sudo -n true </dev/null; then
  echo "keelson: $(id -un) on $HOSTNAME cannot use sudo without a password. Allow it (NOPASSWD:ALL), or set ssh.user." >&2
  exit 1
fi
