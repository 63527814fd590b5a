#!/usr/bin/env bash
# Starts libvirt in a root of its own, in the current network namespace. With a login, it also starts sshd there;
# without, its socket becomes the sandbox's own qemu:///system.
# Arguments: the image, the hypervisor's folder, and optionally a user, a port and a file of authorised keys.
set -euo pipefail
image=$1 dir=$2 user=${3:-}
root=$dir/root

mkdir -p "$root" "$dir"/{upper,work}
mount -t overlay -o "lowerdir=$image,upperdir=$dir/upper,workdir=$dir/work" overlay "$root"
mount -t proc proc "$root/proc"
mount -t sysfs -o ro sysfs "$root/sys"
mount -t tmpfs -o mode=755 run "$root/run"
mount -t tmpfs -o mode=755 dev "$root/dev"
mkdir "$root"/dev/{net,pts} "$root"/run/{libvirt,lock,sshd}
mount -t devpts -o newinstance,ptmxmode=666 devpts "$root/dev/pts"
ln -s pts/ptmx "$root/dev/ptmx"
ln -s /proc/self/fd "$root/dev/fd"
mknod -m 666 "$root/dev/net/tun" c 10 200
cp -a /dev/{null,zero,random,urandom} "$root/dev"
# In some VMs /dev/kvm exists but cannot run a guest, so check the CPU's flags too.
if [[ -c /dev/kvm ]] && grep -qwE 'vmx|svm' /proc/cpuinfo; then
  cp -a /dev/kvm "$root/dev"
fi

printf '%s\n' 'user = "root"' 'group = "root"' 'security_driver = "none"' 'cgroup_controllers = []' 'namespaces = []' \
  'remember_owner = 0' >"$root/etc/libvirt/qemu.conf"
printf '%s\n' 'auth_unix_rw = "none"' 'auth_unix_ro = "none"' >"$root/etc/libvirt/libvirtd.conf"
echo '127.0.0.1 localhost operator' >"$root/etc/hosts"
# libvirt probes every emulator that it finds, which takes a second each.
find "$root/usr/bin" -name 'qemu-system-*' ! -name '*-x86_64' ! -name '*-aarch64' -delete

in_root() {
  env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin chroot "$root" "$@"
}

if [[ $user ]]; then
  [[ $user == root ]] || in_root useradd --create-home --groups libvirt --password '*' "$user"
  echo 'unix_sock_rw_perms = "0777"' >>"$root/etc/libvirt/libvirtd.conf"
  install -m 644 "$5" "$root/etc/ssh/authorized_keys"
  in_root ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key
  in_root /usr/sbin/sshd -p "$4" -o AuthorizedKeysFile=/etc/ssh/authorized_keys -o UsePAM=no
else
  mount --bind /run/libvirt "$root/run/libvirt"
fi
in_root virtlogd --daemon
in_root libvirtd
