#!/usr/bin/env bash
# Runs in the lab's project folder. Arguments: the folder of the trivial K3s's releases, a function and its arguments.
set -euo pipefail
builds=$1 hosts=$PWD/../hosts server=10.50.0.2
releases=("$PWD"/../mirror/k3s/*)

# furnish publishes the trivial K3s, and gives every host the packages that Keelson would install and k3s-ansible expects.
furnish() {
  local host release
  for release in "${releases[@]}"; do
    cp --remove-destination "$builds/k3s-${release##*/}" "$release/k3s"
    (cd "$release" && sha256sum k3s >sha256sum-amd64.txt)
  done
  if [[ ! -f ../packages.tar ]]; then
    ssh -q -o StrictHostKeyChecking=no "admin@$server" sudo DEBIAN_FRONTEND=noninteractive sh -ec \
      "'apt-get -qq update; apt-get -qqy install --no-install-recommends iptables netfilter-persistent open-iscsi python3-apt'"
    (cd "$hosts/$server/upper" && find usr var/lib/dpkg etc/alternatives -type f -o -type l) | tar -cf ../packages.tar -C "$hosts/$server/root" -T -
  fi
  for host in "$hosts"/*; do
    [[ -x $host/root/usr/sbin/iscsid ]] || tar -xf ../packages.tar -C "$host/root"
  done
  sync -f "$hosts"
}

# add_delays PACKAGES DOWNLOAD START takes seconds. Each host then lacks one package, and waits in place of installing it.
# shellcheck disable=SC2016
add_delays() {
  local root
  for root in "$hosts"/*/root; do
    sed -i.whole '/^Package: open-iscsi$/,/^$/d' "$root/var/lib/dpkg/status"
    printf '%s\n' '#!/bin/sh' "case \"\$*\" in *' install '*) sleep $1 && cp /var/lib/dpkg/status.whole /var/lib/dpkg/status ;; esac" >"$root/usr/local/bin/apt-get"
    printf '%s\n' '#!/bin/sh' "case \"\$*\" in */k3s) sleep $2 ;; esac" 'exec /usr/bin/curl "$@"' >"$root/usr/local/bin/curl"
    chmod +x "$root"/usr/local/bin/{apt-get,curl}
    printf '%ss' "$2" >"$root/etc/k3s-download-delay"
    echo "STARTUP=$3s" | tee "$root/etc/default/k3s"{,-agent}
  done
}

print_cluster() {
  cat "$hosts/$server/root/var/lib/rancher/k3s/server/cluster.json"
}

# k3s-ansible can download only from get.k3s.io, so it finds the files in place. The servers' addresses end in one digit.
furnish_for_ansible() {
  local host
  for host in "$hosts"/*; do
    install "${releases[0]}/k3s" "$host/root/usr/local/bin/k3s"
    install "${releases[0]}/install.sh" "$host/root/usr/local/bin/k3s-install.sh"
  done
  (cd "$hosts" && printf '%s\n' '[k3s_cluster:children]' server agent '[k3s_cluster:vars]' ansible_user=admin "k3s_version=${releases[0]##*/}" \
    token=made-up "api_endpoint=$server" '[server]' *.? '[agent]' *.??) >../inventory.ini
}

# play ANSIBLE-PLAYBOOK CHECKOUT uses the checkout's own settings, and as many connections as Keelson gets.
play() {
  local inventory=$PWD/../inventory.ini
  cd "$2"
  "$1" --inventory "$inventory" --forks 32 playbooks/site.yml </dev/null >&2
}

watch_ssh() {
  printf '%s\n' 'add table ip bench' 'delete table ip bench' 'add table ip bench' \
    'add set ip bench dialled { type ipv4_addr; flags dynamic; }' 'add chain ip bench output { type filter hook output priority 0; }' \
    'add rule ip bench output tcp dport 22 tcp flags syn add @dialled { ip daddr }' | nft -f -
}

list_ssh() {
  nft list set ip bench dialled
}

"${@:2}"
