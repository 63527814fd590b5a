#!/usr/bin/env bash
# Runs a container until it is powered off, on an overlay of the image.
# Arguments: the image, the container's folder, its network namespace, its host name, and the lab's cgroups.
set -euo pipefail
image=$1 dir=$2 namespace=$3 name=$4 cgroups=("${@:5}")
root=$dir/root

mkdir -p "$root" "$dir"/{upper,work,files}
mountpoint -q "$root" || mount -t overlay -o "lowerdir=$image,upperdir=$dir/upper,workdir=$dir/work" overlay "$root"
cp -r "$dir/files/." "$root"
rm -r "$dir/files"
if [[ ! -s $root/etc/hostname ]]; then
  echo "$name" >"$root/etc/hostname"
  echo "127.0.1.1 $name" >>"$root/etc/hosts"
  # Mask the login prompt: it would hide systemd's boot messages, which AwaitBoot reads from the console.
  ln -sf /dev/null "$root/etc/systemd/system/console-getty.service"
  if [[ ! -d $root/var/lib/cloud/seed/nocloud ]]; then
    touch "$root/etc/cloud/cloud-init.disabled"
    [[ -f $root/etc/ssh/ssh_host_ed25519_key ]] || ssh-keygen -q -t ed25519 -N '' -f "$root/etc/ssh/ssh_host_ed25519_key"
  fi
  for keys in "$root"/etc/ssh/users/*; do
    [[ -f $keys ]] || continue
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

# boot creates the container's root cgroups. Only nspawn may be in them, or on cgroup v2 it could not delegate controllers.
boot() {
  local cgroup options
  for cgroup in "${cgroups[@]/%//$namespace}"; do
    [[ ! -d $cgroup ]] || find "$cgroup" -depth -type d -delete
    mkdir -p "$cgroup"
    echo "$BASHPID" >"$cgroup/cgroup.procs" || exit
  done
  # Each file in options/ holds arguments for systemd-nspawn, one a line.
  mapfile -t options < <(cat "$dir"/options/*)
  # The last argument lets Debian 13's systemd boot on a machine that has cgroup v1.
  SYSTEMD_NSPAWN_API_VFS_WRITABLE=network exec systemd-nspawn --quiet --boot --directory "$root" --machine "$namespace" --register=no --keep-unit \
    --network-namespace-path="/run/netns/$namespace" --capability=CAP_NET_ADMIN --resolv-conf=off --link-journal=no --console=read-only \
    "${options[@]}" SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1
}

# reset_network deletes the links and firewall rules that a real reboot would lose, as the namespace outlives the container.
# The table "outside" stays: it is the hypervisor's firewall.
reset_network() {
  local inside=(nsenter "--net=/run/netns/$namespace") kind link table
  for kind in bridge vxlan; do
    for link in $("${inside[@]}" ip -brief link show type "$kind" | cut -d ' ' -f 1); do
      "${inside[@]}" ip link delete "$link"
    done
  done
  "${inside[@]}" nft list tables | while read -r table; do
    [[ $table == 'table inet outside' ]] || "${inside[@]}" nft "delete $table"
  done
}

while :; do
  : >"$dir/console.log"
  status=0
  (boot) || status=$?
  # nspawn exits with 133 for a reboot.
  ((status == 133)) || break
  reset_network
done
