#!/usr/bin/env bash
# Runs in the lab's project folder. Arguments: the trivial K3s, a function and its arguments.
set -euo pipefail
k3s=$1 hosts=$PWD/../hosts server=10.50.0.2
releases=("$PWD"/../mirror/k3s/*)

# furnish SECONDS publishes the trivial K3s, and gives every host the packages that Keelson would install and k3s-ansible expects.
furnish() {
  local host
  cp "$k3s" "${releases[0]}/k3s"
  (cd "${releases[0]}" && sha256sum k3s >sha256sum-amd64.txt)
  if [[ ! -f ../packages.tar ]]; then
    ssh -q -o StrictHostKeyChecking=no "admin@$server" sudo DEBIAN_FRONTEND=noninteractive sh -ec \
      "'apt-get -qq update; apt-get -qqy install --no-install-recommends iptables netfilter-persistent open-iscsi python3-apt'"
    (cd "$hosts/$server/upper" && find usr var/lib/dpkg etc/alternatives -type f -o -type l) | tar -cf ../packages.tar -C "$hosts/$server/root" -T -
  fi
  for host in "$hosts"/*; do
    [[ -x $host/root/usr/sbin/iscsid ]] || tar -xf ../packages.tar -C "$host/root"
    echo "STARTUP=$1s" | tee "$host/root/etc/default/k3s"{,-agent}
  done
  sync -f "$hosts"
}

# k3s-ansible can download only from get.k3s.io, so it is spared the download.
furnish_for_ansible() {
  local host
  printf '%s\n' '[k3s_cluster:children]' server agent '[k3s_cluster:vars]' ansible_user=admin "k3s_version=${releases[0]##*/}" \
    token=made-up "api_endpoint=$server" '[server]' "$server" '[agent]' >../inventory.ini
  for host in "$hosts"/*; do
    install "$k3s" "$host/root/usr/local/bin/k3s"
    install "${releases[0]}/install.sh" "$host/root/usr/local/bin/k3s-install.sh"
    [[ ${host##*/} == "$server" ]] || echo "${host##*/}" >>../inventory.ini
  done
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
