#!/bin/sh
# Runs on a remote hypervisor, and joins standard input and output to libvirt's socket: $1, or the usual one.
if [ -z "$1" ] && command -v virt-ssh-helper >/dev/null; then exec virt-ssh-helper qemu:///system; fi
exec nc -U "${1:-/run/libvirt/libvirt-sock}"
