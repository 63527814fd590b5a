#!/usr/bin/env bash
# Runs a host until it is powered off, on an overlay of the image. Its folder may hold files to add (files/)
# and disks (disks/, each named for the device, with ! for /).
# Arguments: the image, the host's folder, its network namespace, its name, and the lab's cgroups.
set -euo pipefail
image=$1 dir=$2 namespace=$3 name=$4
root=$dir/root

for cgroup in "${@:5}"; do
  mkdir -p "$cgroup/$namespace"
  echo $$ >"$cgroup/$namespace/cgroup.procs"
done

mkdir -p "$root" "$dir"/{upper,work,disks}
mount -t overlay -o "lowerdir=$image,upperdir=$dir/upper,workdir=$dir/work" overlay "$root"
if [[ ! -s $root/etc/hostname ]]; then
  cp -r "$dir/files/." "$root"
  echo "$name" >"$root/etc/hostname"
  echo "127.0.1.1 $name" >>"$root/etc/hosts"
  touch "$root/etc/cloud/cloud-init.disabled"
  [[ -f $root/etc/ssh/ssh_host_ed25519_key ]] || ssh-keygen -q -t ed25519 -N '' -f "$root/etc/ssh/ssh_host_ed25519_key"
  for keys in "$root"/etc/ssh/users/*; do
    user=${keys##*/}
    if [[ $user != root ]]; then
      chroot "$root" useradd --create-home --shell /bin/bash "$user"
      echo "$user ALL=(ALL) NOPASSWD:ALL" >"$root/etc/sudoers.d/login"
    fi
    home=$(chroot "$root" getent passwd "$user" | cut -d : -f 6)
    chroot "$root" install -d -m 700 -o "$user" "$home/.ssh"
    chroot "$root" install -m 600 -o "$user" "/etc/ssh/users/$user" "$home/.ssh/authorized_keys"
  done
fi

while :; do
  binds=() held=()
  for disk in "$dir"/disks/*; do
    [[ -f $disk ]] || continue
    loop=$(losetup --find --show "$disk")
    # Detached while it is held open, a loop device goes away with its last user, however the lab ends.
    exec {fd}<"$loop"
    losetup --detach "$loop"
    device=${disk##*/}
    binds+=("--bind=$loop" "--bind=$loop:${device//!//}") held+=("$fd")
  done
  status=0
  SYSTEMD_NSPAWN_API_VFS_WRITABLE=network systemd-nspawn --quiet --boot --directory "$root" --machine "$namespace" --register=no --keep-unit \
    --network-namespace-path="/run/netns/$namespace" --capability=CAP_NET_ADMIN --resolv-conf=off --link-journal=no --console=read-only \
    "${binds[@]}" || status=$?
  for fd in "${held[@]}"; do
    exec {fd}<&-
  done
  # 133 is a reboot.
  ((status == 133)) || break
done
umount "$root"
