#!/usr/bin/env bash
# Holds a loop device for the image $1 until it is killed, and writes its own PID and the device to the file $2.
# The device is detached while still open, so the kernel frees it with its last user, however the lab ends.
set -euo pipefail
loop=$(losetup --find --show "$1")
exec 3<"$loop"
losetup --detach "$loop"
echo "$$ $loop" >"$2.new"
mv "$2.new" "$2"
exec sleep infinity
