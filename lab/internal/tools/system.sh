#!/usr/bin/env bash
# Builds a Debian system for the lab's hosts in the folder $1, of the release $2, with its packages at the URL $3:
#   host/      a node, as bare as a cloud image: no iptables, no open-iscsi, no guest agent
#   packages/  what a node may go on to install
set -euo pipefail
out=$1 release=$2 packages_url=$3
host=$out/host

# ufw is fetched by itself, as it conflicts with iptables-persistent.
# shellcheck disable=SC2016
bootstrap "$release" "$host" --variant=apt \
  --include=systemd,systemd-sysv,udev,dbus,kmod,procps,iproute2,e2fsprogs,fdisk,curl,ca-certificates,openssh-server,sudo,cloud-init,cloud-guest-utils,netplan.io \
  --customize-hook='chroot "$1" apt-get -qqy install --download-only --no-install-recommends iptables netfilter-persistent iptables-persistent nftables keepalived iputils-ping iputils-arping open-iscsi qemu-guest-agent python3-apt linux-image-cloud-amd64' \
  --customize-hook='chroot "$1" apt-get -qqy install --download-only --no-install-recommends ufw' \
  --customize-hook="mkdir '$out/packages' && cp \"\$1\"/var/cache/apt/archives/*.deb '$out/packages'"

index_packages "$out/packages"

cd "$host"
rm -f etc/apt/sources.list.d/*
echo "deb [trusted=yes] $packages_url ./" >etc/apt/sources.list
# Under emulation each module costs a second or more, so those that no stack can ask for are left out.
cat >etc/cloud/cloud.cfg.d/90-lab.cfg <<'YAML'
datasource_list: [NoCloud]
ssh_genkeytypes: [ed25519, ecdsa]
cloud_init_modules: [bootcmd, write-files, growpart, resizefs, set_hostname, update_hostname, update_etc_hosts, users-groups, ssh]
cloud_config_modules: [set-passwords, runcmd]
cloud_final_modules: [package-update-upgrade-install, scripts-user]
YAML
echo '127.0.0.1 localhost' >etc/hosts
rm -f etc/ssh/ssh_host_* etc/systemd/system/timers.target.wants/*
truncate -s 0 etc/machine-id etc/resolv.conf etc/hostname etc/fstab
