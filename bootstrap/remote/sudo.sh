#!/usr/bin/env bash
# Goes before launch.sh in a host's first script, to explain why sudo fails. Later scripts show sudo's own message.

if ((EUID != 0)) && ! said=$(LC_ALL=C sudo -n true 2>&1 </dev/null); then
  case $said in
    *'a tty'*) cause='without a terminal. Turn off requiretty for it' ;;
    *'not found'*) cause='as it is not installed. Install it' ;;
    *) cause='without a password. Allow it (NOPASSWD:ALL)' ;;
  esac
  echo "keelson: $(id -un) on $HOSTNAME cannot use sudo $cause, or set ssh.user." >&2
  exit 1
fi
