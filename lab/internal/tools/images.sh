#!/usr/bin/env bash
# Builds the lab's Debian systems in the folder $1, with the Kubernetes programs in $2 and the mirror's URL in $3:
#   host/        a node, as bare as a cloud image: no iptables, no open-iscsi, no guest agent
#   host.qcow2   the same, on a disk that boots by itself
#   packages/    what a node may go on to install
#   hypervisor/  libvirt, QEMU and dnsmasq, so that the lab needs and touches none on this machine
set -euo pipefail
out=$1 kubernetes=$2 mirror=$3
host=$out/host hypervisor=$out/hypervisor

bootstrap() {
  local root=$1 packages=$2
  shift 2
  mmdebstrap --quiet --mode=unshare --variant=apt --include="$packages" --aptopt='Acquire::Retries "3"' \
    --dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/'{doc,man,locale}'/*' "$@" bookworm "$root"
}

bootstrap "$hypervisor" libvirt-daemon-system,libvirt-clients,qemu-system-x86,qemu-system-arm,qemu-efi-aarch64,qemu-utils,dnsmasq-base,openssh-server,netcat-openbsd,iproute2,grub-pc-bin,fdisk &
building=$!
# shellcheck disable=SC2016
bootstrap "$host" systemd,systemd-sysv,udev,dbus,kmod,procps,iproute2,e2fsprogs,fdisk,curl,ca-certificates,openssh-server,sudo,cloud-init,cloud-guest-utils,netplan.io,linux-image-cloud-amd64 \
  --customize-hook='chroot "$1" apt-get -qqy install --download-only --no-install-recommends iptables netfilter-persistent iptables-persistent open-iscsi qemu-guest-agent python3-apt' \
  --customize-hook="mkdir '$out/packages' && cp \"\$1\"/var/cache/apt/archives/*.deb '$out/packages'"
wait "$building"

cd "$out/packages"
for package in *.deb; do
  # apt would read an epoch's %3a as an escape.
  [[ $package != *%* ]] || { mv "$package" "${package//%/_}" && package=${package//%/_}; }
  dpkg-deb --field "$package"
  printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' "$package" "$(stat -c %s "$package")" "$(sha256sum <"$package" | cut -d ' ' -f 1)"
done >Packages

cd "$host"
install -D -t opt/kubernetes "$kubernetes"/{etcd,etcdctl,kubectl,kube-apiserver,kube-controller-manager,kube-scheduler}
echo "deb [trusted=yes] $mirror/debian ./" >etc/apt/sources.list
# Under emulation each module costs a second or more, so those that no stack can ask for are left out.
cat >etc/cloud/cloud.cfg.d/90-lab.cfg <<'YAML'
datasource_list: [NoCloud]
ssh_genkeytypes: [ed25519, ecdsa]
cloud_init_modules: [bootcmd, write-files, growpart, resizefs, set_hostname, update_hostname, update_etc_hosts, users-groups, ssh]
cloud_config_modules: [set-passwords, runcmd]
cloud_final_modules: [package-update-upgrade-install, scripts-user]
YAML
echo 'LABEL=root / ext4 defaults 0 1' >etc/fstab
echo '127.0.0.1 localhost' >etc/hosts
# Under emulation, rebuilding it for open-iscsi would take longer than all the rest.
sed -i 's/^update_initramfs=.*/update_initramfs=no/' etc/initramfs-tools/update-initramfs.conf
rm -f etc/ssh/ssh_host_* "$hypervisor"/etc/ssh/ssh_host_* etc/systemd/system/timers.target.wants/*
truncate -s 0 etc/machine-id etc/resolv.conf etc/hostname "$hypervisor/etc/resolv.conf"

# One partition at 1 MiB, filled without mounting it, and GRUB in the gap before it.
disk=$hypervisor/disk.raw
truncate -s 2G "$disk"
echo 'start=2048, type=83, bootable' | chroot "$hypervisor" sfdisk -q /disk.raw
mkfs.ext4 -q -L root -O ^metadata_csum_seed -E offset=1048576 -d "$host" "$disk" 2047M
printf '%s\n' 'set root=(hd0,msdos1)' 'linux /vmlinuz root=LABEL=root rw console=ttyS0 quiet mitigations=off' 'initrd /initrd.img' boot >"$hypervisor/grub.cfg"
chroot "$hypervisor" grub-mkimage -O i386-pc -p / -c /grub.cfg -o /core.img biosdisk part_msdos ext2 linux
dd if="$hypervisor/usr/lib/grub/i386-pc/boot.img" of="$disk" bs=440 count=1 conv=notrunc status=none
dd if="$hypervisor/core.img" of="$disk" bs=512 seek=1 conv=notrunc status=none
chroot "$hypervisor" qemu-img convert -O qcow2 /disk.raw /host.qcow2
mv "$hypervisor/host.qcow2" "$out"
rm "$disk" "$hypervisor"/{grub.cfg,core.img}
